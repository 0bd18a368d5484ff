"""A certificate for a broker on loopback, in the forms that each client and broker reads."""

import subprocess

PASSWORD = "changeit"


def run(command, *arguments):
    subprocess.run([*command.split(), *arguments], check=True, capture_output=True)


class Keys:
    def __init__(self, folder):
        self.certificate, key = str(folder / "certificate.pem"), folder / "key.pem"
        key_store, trust_store = folder / "broker.p12", folder / "trust.p12"
        request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost"
        run(request, "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1", "-keyout", key, "-out", self.certificate)
        run(
            f"openssl pkcs12 -export -passout pass:{PASSWORD}",
            "-inkey",
            key,
            "-in",
            self.certificate,
            "-out",
            key_store,
        )
        run(f"keytool -importcert -noprompt -storepass {PASSWORD}", "-file", self.certificate, "-keystore", trust_store)
        self.ssl_context = (
            f'<sslContext><sslContext keyStore="file:{key_store}" keyStorePassword="{PASSWORD}"/></sslContext>'
        )
        self.java_options = [
            f"-Djavax.net.ssl.trustStore={trust_store}",
            f"-Djavax.net.ssl.trustStorePassword={PASSWORD}",
        ]
