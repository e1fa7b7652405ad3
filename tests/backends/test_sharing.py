"""Jobs on threads of their own, at one endpoint."""

import asyncio
import random
import threading
from concurrent.futures import ThreadPoolExecutor

from synth.backends.capacity import Capacity


def test_places_are_neither_exceeded_nor_lost_when_calls_are_cancelled():
    capacity, inside = Capacity(3, 600), threading.BoundedSemaphore(3)

    async def call():
        ticket = await capacity.acquire(0)
        assert inside.acquire(blocking=False)
        try:
            await asyncio.sleep(0)
        finally:
            inside.release()
            capacity.release(ticket)

    async def job(seed):
        calls = [asyncio.create_task(call()) for _ in range(300)]
        for doomed in random.Random(seed).sample(calls, 100):
            await asyncio.sleep(0)
            doomed.cancel()
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
        assert not [each for each in outcomes if isinstance(each, Exception)]
        return outcomes.count(None)

    with ThreadPoolExecutor(4) as pool:
        assert min(pool.map(lambda seed: asyncio.run(job(seed)), range(4))) >= 200
    assert capacity.active == 0


async def test_the_lowest_fixed_limit_holds_only_while_its_job_is_there():
    capacity = Capacity(8, 600)
    capacity.join("wide", 8)
    capacity.join("narrow", 2)
    assert capacity.limit == 2
    capacity.leave("narrow")
    for _ in range(20):
        for ticket in [await capacity.acquire(0) for _ in range(capacity.limit)][::-1]:
            capacity.answered(ticket)
            capacity.release(ticket)
    assert capacity.limit == 8
