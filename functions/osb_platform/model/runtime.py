"""Time and randomness, which everything that needs them is handed."""

import random
import time
import uuid


class Runtime:
    def now(self) -> float:
        return time.time()

    def random_id(self) -> str:
        return str(uuid.uuid4())

    def back_off(self, attempt: int) -> None:
        """A short, jittered pause before trying an AWS call again."""
        time.sleep(random.uniform(0, min(0.01 * 2 ** min(attempt, 8), 1)))
