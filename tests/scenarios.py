import asyncio


def play(scenario, service):
    """Await the scenario on a loop of its own, and close the service whatever happens."""

    async def main():
        try:
            async with asyncio.timeout(30):
                return await scenario
        finally:
            await service.close()

    return asyncio.run(main())
