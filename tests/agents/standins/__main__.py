"""Serve the stand-in provider and Telegram: python -m tests.agents.standins FOLDER SECONDS_BETWEEN_PINGS

FOLDER gets the certificate authority, `ca.pem`, and the two logs.
"""

import asyncio
import sys
from pathlib import Path

import trustme
from hypercorn.asyncio import serve
from hypercorn.config import Config

from tests.agents.standins import addresses
from tests.agents.standins.provider import Provider
from tests.agents.standins.telegram import Telegram


async def main(folder, ping_every_s):
    authority, certificate = trustme.CA(), folder / "provider.pem"
    authority.issue_cert(addresses.PROVIDER_HOST).private_key_and_cert_chain_pem.write_to_path(certificate)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    # Idle connections stay open, so that a client's pool is seen at its worst.
    common = {"keep_alive_timeout": 3600, "loglevel": "WARNING"}
    provider = {"bind": addresses.PROVIDER_BIND, "insecure_bind": addresses.PLAIN_BIND}
    provider |= {"certfile": str(certificate), "keyfile": str(certificate)}
    await asyncio.gather(
        serve(Provider(folder, ping_every_s=ping_every_s).app, Config.from_mapping(common | provider)),
        serve(Telegram(folder).app, Config.from_mapping(common, bind=addresses.TELEGRAM_BIND)),
    )


asyncio.run(main(Path(sys.argv[1]), float(sys.argv[2])))
