"""A private certificate authority."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self):
        self._key, self._name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=Test CA")
        self.pem = self._signed(self._name, self._key, x509.BasicConstraints(ca=True, path_length=None))

    def issue(self):
        """A certificate for 127.0.0.1 and its key, in PEM."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
        private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return self._signed(x509.Name.from_rfc4514_string("CN=test"), key, names), private.decode()

    def _signed(self, name, key, extension):
        now, serial = datetime.now(UTC), x509.random_serial_number()
        builder = x509.CertificateBuilder(
            self._name, name, key.public_key(), serial, now - timedelta(1), now + timedelta(1)
        )
        return (
            builder.add_extension(extension, critical=False).sign(self._key, hashes.SHA256()).public_bytes(PEM).decode()
        )
