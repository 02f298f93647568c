"""Reads the certificate authorities and proxies that the environment sets, for every client."""

import functools
import os
import ssl
import tempfile
from pathlib import Path

import certifi

CERTIFICATE_ADVICE = (
    "If a private certificate authority signed it, set `SSL_CERT_FILE` to a readable PEM file with that authority's "
    "certificate. For the action, the file must be in the workspace. Otherwise check the address and the "
    "certificate's dates."
)
_PROXY_VARIABLES = ("all_proxy", "http_proxy", "https_proxy")
_SOCKS_WITHOUT_VERSION = "socks://"


def ca_bundle_path() -> str | None:
    """Returns the path of a file with every certificate authority to trust, or None if `SSL_CERT_FILE` is not set.

    `SSL_CERT_FILE` adds to the public authorities instead of replacing them, because one run may need both.
    """
    private_bundle = os.environ.get("SSL_CERT_FILE")
    if not private_bundle:
        return None
    requests_bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE", "")
    return _concatenate_bundles(certifi.where(), requests_bundle, private_bundle)


def is_certificate_error(error: BaseException | None) -> bool:
    """Returns True if a connection failed because the server's certificate could not be verified."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def normalize_socks_proxies() -> None:
    """Rewrites `socks://` to `socks5://` in the proxy variables.

    GNOME exports its SOCKS5 proxy without a version, which the OpenAI SDK and PyGithub both reject.
    """
    for name, value in list(os.environ.items()):
        if name.lower() in _PROXY_VARIABLES and value.lower().startswith(_SOCKS_WITHOUT_VERSION):
            os.environ[name] = f"socks5://{value[len(_SOCKS_WITHOUT_VERSION) :]}"


@functools.cache
def _concatenate_bundles(*paths: str) -> str:
    with tempfile.NamedTemporaryFile(suffix=".pem", delete=False) as bundle:
        for path in dict.fromkeys(paths):
            # A job's variables reach the container, but the runner's files do not. Public servers must still work.
            if os.access(path, os.R_OK) and Path(path).is_file():
                bundle.write(Path(path).read_bytes() + b"\n")
    return bundle.name
