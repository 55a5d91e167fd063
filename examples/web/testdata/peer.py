"""A WebSocket client and server on the websockets library, for python_test.go.

    peer.py client URL true|false CERT     checks an echo server, with or without deflate
    peer.py server ws|wss CERT KEY         echoes, and deflates if the client offers to
"""

import asyncio
import contextlib
import os
import ssl
import sys

import websockets


def expect(what, got, want):
    if got != want:
        sys.exit(f"{what}: got {got!r:.100}, want {want!r:.100}")


def fragments(message):
    """Splits a message in four, one part of which is empty."""
    third = len(message) // 3
    return [message[:third], message[:0], message[third : 2 * third], message[2 * third :]]


async def ping(socket):
    """Returns once a pong has the same payload."""
    await (await socket.ping(os.urandom(125)))


async def client(url, deflate, cert):
    options = {"subprotocols": ["unknown", "second", "first"], "compression": "deflate" if deflate == "true" else None}
    if url.startswith("wss:"):
        options["ssl"] = ssl.create_default_context(cafile=cert)

    async with websockets.connect(url, **options) as socket:
        expect("the subprotocol", socket.subprotocol, "first")
        extensions = getattr(socket, "protocol", socket).extensions  # which moved in version 14
        expect("the extensions", [e.name for e in extensions], ["permessage-deflate"] if deflate == "true" else [])
        for size in 0, 1, 125, 126, 511, 512, 65535, 65536, 300_000:
            for message in "aé渦🌀" * (size // 10) + "." * (size % 10), os.urandom(size):
                for sent in message, fragments(message):
                    await socket.send(sent)
                    expect("the echo", await socket.recv(), message)

        async def around_a_ping():
            yield "before, "
            await ping(socket)
            yield "after"

        await socket.send(around_a_ping())
        expect("the echo around a ping", await socket.recv(), "before, after")
        await socket.close(4000, "adiós")
        expect("the answer to a close", (socket.close_code, socket.close_reason), (4000, "adiós"))

    async with websockets.connect(url, **options) as socket:
        await socket.send(bytes((1 << 20) + 1))
        await socket.wait_closed()
        expect("the code for a message over the limit", socket.close_code, 1009)
    print("all were right")


async def echo(socket):
    """Sends each message back twice, whole and in fragments, with a ping between."""
    with contextlib.suppress(websockets.ConnectionClosed):
        while (message := await socket.recv()) != "close":
            await socket.send(message)
            await ping(socket)
            await socket.send(fragments(message))
        await socket.close(4001, "até já")


async def server(scheme, cert, key):
    context = None
    if scheme == "wss":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cert, key)
    async with websockets.serve(echo, "127.0.0.1", 0, ssl=context, subprotocols=["second"]) as listener:
        host, port = next(iter(listener.sockets)).getsockname()
        print(f"listening on {host}:{port} with websockets", flush=True)
        await asyncio.Future()


asyncio.run({"client": client, "server": server}[sys.argv[1]](*sys.argv[2:]))
