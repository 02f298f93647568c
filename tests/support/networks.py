"""A TLS server with a self-signed certificate and a SOCKS proxy, both on the loopback address."""

import contextlib
import select
import socket
import socketserver
import ssl
import subprocess
import threading

from tests.support.fakes.server import Server


@contextlib.contextmanager
def over_tls(folder, handle):
    """A server's address, and the file of its certificate, which nobody trusts yet."""
    folder.mkdir(exist_ok=True)
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    make = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    make += ["-subj", f"/CN={folder.name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    class Secure(Server):
        """A server whose socket speaks TLS."""

        def server_activate(self):
            super().server_activate()
            self.socket = context.wrap_socket(self.socket, server_side=True)

    with contextlib.closing(Secure(handle)) as server:
        yield server.url.replace("http:", "https:"), str(certificate)


@contextlib.contextmanager
def socks_proxy():
    """The address of a SOCKS5 proxy that leads only to this machine, and the ports that it was asked for."""
    ports = []

    class Relay(socketserver.BaseRequestHandler):
        """Handles one SOCKS5 connection."""

        def handle(self):
            client = self.request
            client.recv(257)
            client.sendall(b"\x05\x00")
            ports.append(port := int.from_bytes(client.recv(262)[-2:]))
            with socket.create_connection(("127.0.0.1", port)) as server, contextlib.suppress(OSError):
                client.sendall(b"\x05\x00\x00\x01" + bytes(6))
                other = {client: server, server: client}
                while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        yield f"socks5://127.0.0.1:{proxy.server_address[1]}", ports
        proxy.shutdown()
