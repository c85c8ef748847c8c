import asyncio
import threading
from contextlib import closing

from neuralbandit._serving.http.calls import Calls


def test_each_call_of_a_batch_gets_its_own_result_or_error():
    async def main(calls):
        asked = [calls(lambda n=n: 6 // n) for n in (1, 2, 0, 3)]
        asked.pop(1).cancel()
        return await asyncio.gather(*asked, return_exceptions=True)

    with closing(Calls()) as calls:
        first, error, last = asyncio.run(main(calls))
    assert (first, type(error), last) == (6, ZeroDivisionError, 2)


def test_a_call_that_hangs_holds_up_neither_the_loop_nor_later_calls():
    released = threading.Event()

    async def main(calls):
        hanging = calls(lambda: released.wait(30))
        assert await calls(lambda: "same batch") == "same batch"
        assert await calls(lambda: "later") == "later"
        released.set()
        return await hanging

    with closing(Calls()) as calls:
        assert asyncio.run(main(calls)) is True
