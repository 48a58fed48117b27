"""Where the stand-ins listen. The ports are fixed, because each test has a network namespace of its own."""

PROVIDER_HOST, PROVIDER_ADDRESS, PROVIDER_PORT = "api.provider.test", "127.0.0.2", 8443
PROVIDER_BIND = f"{PROVIDER_ADDRESS}:{PROVIDER_PORT}"
PROVIDER_URL = f"https://{PROVIDER_HOST}:{PROVIDER_PORT}"
PLAIN_PORT = 8080  # the same provider, without TLS
PLAIN_BIND = f"127.0.0.1:{PLAIN_PORT}"
PLAIN_URL = f"http://{PLAIN_BIND}"
TELEGRAM_BIND = "127.0.0.1:8081"
TELEGRAM_URL = f"http://{TELEGRAM_BIND}"
