"""Every route that callmend has no part in."""

from collections.abc import AsyncIterator

from callmend.proxy.client import Client
from callmend.proxy.turn import Services
from callmend.proxy.upstream.connection import end_to_end, raw_chunks


async def relay(services: Services, client: Client) -> None:
    """Pass a request to the engine and its response back, streaming both."""
    engine = services.engine.connection

    async def forward(body: bytes | AsyncIterator[bytes]) -> None:
        async with engine.open(client.method, client.target, end_to_end(client.headers), body) as response:
            # An error may quote the engine's key, which `read` hides.
            if response.status_code >= 400 and services.settings.upstream_key:
                answer = await engine.read(response)
                await client.respond(answer.status, answer.raw, answer.headers)
                return
            await client.start(response.status_code, end_to_end(response.headers.raw))
            async for data in raw_chunks(response):
                await client.write(data)
        await client.write(b"", last=True)

    has_body = client.header(b"transfer-encoding") or int(client.header(b"content-length") or 0)
    await client.attend(forward(client.body() if has_body else await client.whole_body(0)))
