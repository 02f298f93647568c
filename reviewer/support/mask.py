"""Hides secrets in text. Every request to a model and every output passes through `mask`.

Masking never adds or removes a line, and masking twice gives the same result as masking once.
"""

import functools
import os
import re

MASK = "[masked secret]"
_SHORTEST_SECRET = 12  # local servers take placeholders such as "ollama", which are ordinary words
_KEY_VARIABLE = re.compile(r"(?:^|_)(?:(?:API|ACCESS|SECRET|PRIVATE)_?KEY|TOKEN|SECRET|PASSWORD|PAT)$")
_secrets: set[str] = set()
_labels: dict[str, str] = {}  # The key is a secret, and the value tells the user which one it is.
_found: set[str] = set()  # `mask` has hidden these registered secrets at least once.


def _token_pattern(prefix: str, rest: str) -> tuple[str, re.Pattern[str]]:
    """Matches a token at the start of a word, or after an escaped line end. The prefix comes first, for speed."""
    literal = re.escape(prefix)
    starts_a_word = rf"(?:(?<![A-Za-z0-9]{literal})|(?<=\\[nrt]{literal})|(?<=%[0-9A-F]{{2}}{literal}))"
    return prefix, re.compile(f"(){literal}{starts_a_word}{rest}", re.ASCII)


def _value_pattern(prefix: str, rest: str, secret: str) -> tuple[str, re.Pattern[str]]:
    """Matches a secret that is recognised by the text before it. That text stays visible."""
    return prefix, re.compile(f"({re.escape(prefix)}{rest}){secret}", re.ASCII)


# An AWS secret key has no prefix. It is known by its length, after any spelling of a name that contains "secret".
_SEPARATOR = r"""[ \t"'`\\:=>(,\]]{1,60}+"""
_NEXT_VALUE = rf"[\w.-]{{0,30}}+{_SEPARATOR}(?:\w{{1,10}}+{_SEPARATOR}){{0,2}}"  # such as `Key: string = "`
# Further along the line, as in `aws.String("...")`, a key must be in quotes and mix both cases with digits.
_IS_MIXED = "".join(rf"(?=[\w/+]{{0,39}}{kind})" for kind in ("[a-z]", "[A-Z]", r"\d"))
_LATER_STRING = rf"""[^\n]{{0,150}}?["'`](?=[\w/+]{{40}}["'`\\]){_IS_MIXED}"""
_AFTER_SECRET = f"(?:{_NEXT_VALUE}|{_LATER_STRING})"
_AWS_SECRET = r"(?=[A-Za-z]{0,39}+[\d/+])[A-Za-z0-9/+]{40}(?![\w/+(])"

# As for a URL parser, the password runs from the first colon to the last `@`, so both parts may contain an `@`.
_URL_USER = r"""[^\s/:?#"'`<>\[\]]{0,200}+:"""
_URL_PASSWORD = r"""[^\s/"'`<>{}\[\]\\]"""
_NO_PORT_OR_VARIABLE = r"(?!\d{1,5}[/?#,;]|\$\w+@|[$%]\()"


def _password_pattern(user: str, character: str) -> tuple[str, re.Pattern[str]]:
    """Matches the password in a URL. One without both a letter and a digit is most often a placeholder."""
    has_both = "".join(rf"(?=(?>{character}*?{kind}){character}*@)" for kind in (r"\d", "[A-Za-z]"))
    return _value_pattern("://", user, rf"{_NO_PORT_OR_VARIABLE}{has_both}{character}{{8,}}(?=@(?!sha256:))")


_SECRET_PATTERNS = (
    _token_pattern("gh", r"(?:[pousr]_[A-Za-z0-9]{30,}|s_\d+_[\w.-]{30,})"),
    _token_pattern("github_pat_", r"(?:[A-Za-z0-9]{20}|\w{82})\w*"),
    _token_pattern("gl", r"(?:pat|agent|cbt|dt|ffct|ft|imt|oas|ptt|rt|soat)-[\w-]{20,}(?:\.\w\w\.?\w{7,})?"),  # GitLab
    _token_pattern("GR1348941", r"[\w-]{20,}"),
    _value_pattern("_gitlab_session=", "", r"[a-z0-9]{32,}"),
    # OpenAI and Anthropic
    _token_pattern("sk-", r"(?:(?:proj|ant|svcacct|admin)-[\w-]{32}|[\w-]{0,40}?[A-Za-z0-9]{20})[\w-]*"),
    _token_pattern("xai-", r"[A-Za-z0-9]{40,}"),
    _token_pattern("gsk_", r"[A-Za-z0-9]{40,}"),  # Groq
    _token_pattern("hf_", r"[A-Za-z0-9]{30,}"),  # Hugging Face
    _token_pattern("api_org_", r"[A-Za-z0-9]{34,}"),
    _token_pattern("A", r"(?:KIA|SIA|BIA|CCA|3T[A-Z0-9])[A-Z0-9]{16}\b"),  # AWS
    _token_pattern("ABSK", r"[A-Za-z0-9+/]{100,}=*"),
    _token_pattern("bedrock-api-key-", r"[A-Za-z0-9+/]{28,}=*"),
    _token_pattern("AIza", r"[\w-]{35,40}(?![\w+/-])"),  # Google
    _token_pattern("GOCSPX-", r"[\w-]{20,}"),
    _token_pattern("ya29.", r"[\w.-]{30,}"),
    _value_pattern("AccountKey=", "", r"[A-Za-z0-9+/]{40,}=*"),  # Azure
    _value_pattern("SharedAccessKey=", "", r"[A-Za-z0-9+/]{40,}=*"),
    ("Q~", re.compile(r"()[\w~.]{3}\dQ~[\w~.-]{31,34}(?![\w~-])", re.ASCII)),  # an Entra client secret
    _token_pattern("xox", r"(?:e\.xox)?[abeoprs]-(?=[A-Za-z]*+\d)[A-Za-z0-9-]{10,}"),  # Slack
    _token_pattern("xapp-", r"\d-[A-Za-z0-9-]{20,}"),
    _value_pattern("hooks.slack.com/", "(?:services|workflows|triggers)/", r"(?=[A-Za-z_+/]*+\d)[\w+/]{25,}"),
    _value_pattern("/api/webhooks/", r"\d{17,20}/", r"[\w-]{60,}"),  # Discord
    _token_pattern("sk_", r"(?:live|test|prod)_[A-Za-z0-9]{16,}"),  # Stripe
    _token_pattern("rk_", r"(?:live|test|prod)_[A-Za-z0-9]{16,}"),
    _token_pattern("whsec_", r"[A-Za-z0-9+/]{20,}=*"),
    _token_pattern("SG.", r"(?:[\w-]{22}\.[\w-]{40,}|[\w=.-]{66}(?![\w=.(-]))"),  # SendGrid
    _token_pattern("shp", r"(?:at|ca|pa|ss)_[a-fA-F0-9]{32}"),  # Shopify
    _token_pattern("npm_", r"[A-Za-z0-9]{36,}"),
    _value_pattern("_authToken=", "", r"(?=[A-Za-z_.-]*+\d)[\w.+/-]{20,}=*"),  # npm, for other registries
    _value_pattern("npmAuthToken:", r"""[ "']{1,3}""", r"(?=[A-Za-z_.-]*+\d)[\w.+/-]{20,}=*"),  # Yarn
    _token_pattern("pypi-", r"AgE[\w-]{40,}"),
    _token_pattern("dckr_pat_", r"[\w-]{20,}"),  # Docker Hub
    _token_pattern("do", r"[opr]_v1_[a-f0-9]{64}"),  # DigitalOcean
    _token_pattern("hv", r"[bs]\.[\w-]{24,}(?![\w(])"),  # Vault
    _token_pattern("AGE-SECRET-KEY-", r"1[A-Z0-9]{50,}"),
    _token_pattern("eyJ", r"[\w-]{10,500}\.eyJ[\w-]{10,}\.[\w-]{16,}"),  # a signed JSON Web Token
    # a private key in base64
    _token_pattern("LS0tLS1CRUdJTi", r"[A-Za-z0-9]{0,24}(?:UFJJVkFU|BSSVZBVE|QUklWQVRF)[A-Za-z0-9+/]+=*"),
    _password_pattern(_URL_USER, _URL_PASSWORD),
    _password_pattern(r"[\w.%+-]{0,64}+:", "[A-Za-z0-9+/=]"),  # base64, which people paste without escaping its `/`
    # These come last, because `MASK` counts as a name too: an AWS secret key often follows its masked key id.
    _value_pattern("ECRET", _AFTER_SECRET, _AWS_SECRET),
    _value_pattern("ecret", _AFTER_SECRET, _AWS_SECRET),
)

_KEY_START = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_BASE64 = r"(?<!\\)[A-Za-z0-9/][A-Za-z0-9+/]"  # a leading "+" may be a diff's mark, and "\n" is a line end
_KEY_LINE = re.compile(
    rf"""((?:[\s#*>+-]|\\+[nr]){{0,200}}+)  # the next line of the same text
        (?: {_BASE64}{{15,}}+ =* (?![\w(.]) | {_BASE64}++ ==? (?=\r?\n|\Z) )
    | ((?:(?!-----)[\s\S]){{0,200}}?) (?=[A-Za-z+/]{{0,76}}\d) {_BASE64}{{39,}}+ =*  # or after quotes, code, headers
    """,
    re.VERBOSE,
)
_KEY_END = re.compile(r"(?:(?!-----)[\s\S]){0,200}(?=-----END)")
_SHORT_KEY_LINE = re.compile(rf"""{_BASE64}++=*(?=[\\"'`]|\s*$)""", re.MULTILINE)


def register_secret(secret: str, label: str = "") -> None:
    """Makes `mask` hide this key or token for the rest of the run. `list_masked_labels` reports the label."""
    for line in secret.splitlines():
        if len(line.strip()) >= _SHORTEST_SECRET and not line.startswith("-----"):
            _secrets.add(line.strip())
            if label:
                _labels[line.strip()] = label


def list_masked_labels() -> list[str]:
    """Returns the labels of the registered secrets that `mask` has hidden in some text so far."""
    return sorted({label for secret, label in _labels.items() if secret in _found})


def mask(text: str) -> str:
    """Hides the registered secrets, private keys, and tokens in well-known formats."""
    _register_environment_secrets()
    text = mask_private_keys(text)
    for secret in sorted(_secrets, key=len, reverse=True):
        if secret in text:
            _found.add(secret)
            text = text.replace(secret, MASK)
    for prefix, pattern in _SECRET_PATTERNS:
        if prefix in text:
            text = pattern.sub(rf"\1{MASK}", text)
    return text


def mask_private_keys(text: str) -> str:
    """Hides the bodies of PEM private keys. This is the only part of `mask` that looks at more than one line.

    It hides only base64, so nobody can keep code from review by putting it between BEGIN and END lines.
    """
    if "PRIVATE KEY" not in text:
        return text
    pieces = []
    position = 0
    while start := _KEY_START.search(text, position):
        pieces.append(text[position : start.end()])
        position = start.end()
        while line := _KEY_LINE.match(text, position):
            pieces += [line[1] or line[2] or "", MASK]
            position = line.end()
        if position > start.end() and (last := _KEY_END.match(text, position)):
            pieces.append(_SHORT_KEY_LINE.sub(MASK, last[0]))
            position = last.end()
    return "".join([*pieces, text[position:]])


def is_masked(text: str) -> bool:
    """Returns True if the text contains a masked secret."""
    return MASK in text


def mask_value(secret: str, text: str) -> str:
    """Hides one secret in the text, unless it is short enough to be an ordinary word."""
    if len(secret) < _SHORTEST_SECRET:
        return text
    return text.replace(secret, MASK)


@functools.cache
def _register_environment_secrets() -> None:
    """Registers the variables that are named like credentials. `mask` calls this, so no command can forget it."""
    for name, value in os.environ.items():
        if _KEY_VARIABLE.search(name.upper()):
            register_secret(value)
