"""A certificate authority for servers and clients."""

import ipaddress
import itertools
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Iterable

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

WEEK = timedelta(days=7)
SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=True, key_cert_sign=True, crl_sign=False, content_commitment=False,
    key_encipherment=False, data_encipherment=False, key_agreement=False, encipher_only=False,
    decipher_only=False)


@dataclass(frozen=True)
class KeyPair:
    """Two PEM files."""
    certificate: Path
    key: Path


def _subject(name: str, groups: Iterable[str] = ()) -> x509.Name:
    return x509.Name([*(x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups),
                      x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


class Authority:
    """A new self-signed CA, with its files in `directory`. Clients trust `certificate`."""

    def __init__(self, directory: Path):
        directory.mkdir(parents=True, exist_ok=True)
        self._directory = directory
        self._numbers = itertools.count()
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _subject(f"lab-ca-{x509.random_serial_number():x}")
        self.certificate = self._issue(
            self._name, self._key, WEEK, x509.BasicConstraints(True, None),
            SIGNS_CERTIFICATES).certificate

    def client(self, name: str, groups: Iterable[str] = (), lifetime: timedelta = WEEK) -> KeyPair:
        """A client certificate. A negative lifetime gives one that has expired."""
        return self._issue(_subject(name, groups), ec.generate_private_key(ec.SECP256R1()),
                           lifetime, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]))

    def kubelet(self, node_name: str, lifetime: timedelta = WEEK) -> KeyPair:
        """The client certificate of that node's kubelet."""
        return self.client(f"system:node:{node_name}", ["system:nodes"], lifetime)

    def serving(self, *hosts: str, lifetime: timedelta = WEEK) -> KeyPair:
        """A server certificate for these names and addresses."""
        return self._issue(_subject("lab-server"), ec.generate_private_key(ec.SECP256R1()),
                           lifetime, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
                           x509.SubjectAlternativeName([_alternative_name(h) for h in hosts]))

    def _issue(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, lifetime: timedelta,
               *extensions: x509.ExtensionType) -> KeyPair:
        now = datetime.now(timezone.utc)
        builder = x509.CertificateBuilder(
            self._name, subject, key.public_key(), x509.random_serial_number(),
            not_valid_before=now - WEEK, not_valid_after=now + lifetime)
        # From 3.13 on, Python refuses a chain that lacks these.
        identifiers = (x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
                       x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()))
        for extension in (*extensions, *identifiers):
            builder = builder.add_extension(
                extension, critical=isinstance(extension, x509.BasicConstraints))
        stem = self._directory / str(next(self._numbers))
        pair = KeyPair(stem.with_suffix(".crt"), stem.with_suffix(".key"))
        pem = serialization.Encoding.PEM
        pair.certificate.write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(pem))
        pair.key.write_bytes(key.private_bytes(
            pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()))
        return pair
