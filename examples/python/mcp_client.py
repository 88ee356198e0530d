"""Retains, recalls and forgets with the official MCP client.

python mcp_client.py http://127.0.0.1:8377/mcp/BANK
python mcp_client.py retaind mcp --bank BANK
"""

import asyncio
import os
import sys
from typing import Any

from mcp import Client, StdioServerParameters


async def use(client: Client, tool: str, **arguments: str) -> dict[str, Any]:
    result = await client.call_tool(tool, arguments)
    if result.is_error or result.structured_content is None:
        raise RuntimeError(f"{tool} failed: {result.content}")
    return dict(result.structured_content)


async def main(command: str, *args: str) -> None:
    # A host passes on no variable of its own accord.
    settings = {name: value for name, value in os.environ.items() if name.startswith("RETAIND_")}
    server = StdioServerParameters(command=command, args=list(args), env=settings) if args else command
    async with Client(server) as client:
        print("tools:", *sorted(tool.name for tool in (await client.list_tools()).tools))
        retained = await use(client, "retain", content="I play the cello.", name="Ana")
        recalled = await use(client, "recall", q="cello")
        print("recalled:", recalled["items"][0]["text"])
        await use(client, "forget", event_id=retained["ids"][0])
        print("left:", len((await use(client, "recall", q="cello"))["items"]))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
