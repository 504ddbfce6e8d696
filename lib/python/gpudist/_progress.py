"""A progress bar for long jobs, on a terminal or in a notebook."""

import sys
import time


class Bar:
    WIDTH = 30
    PATIENCE = 1.0  # seconds before it appears

    def __init__(self, title: str, is_forced: bool) -> None:
        self.title, self.is_forced = title, is_forced
        self.start = time.monotonic()
        self.shown = 0

    def __call__(self, share: float) -> None:
        seconds = time.monotonic() - self.start
        if seconds < self.PATIENCE or not (self.is_forced or self._is_watched()):
            return
        filled = "#" * int(share * self.WIDTH)
        left = f", {seconds * (1 - share) / share:.0f} s left" if share > 0 else ""
        self._print(f"{self.title} [{filled:{self.WIDTH}}] {share:4.0%}{left}")

    def close(self) -> None:
        if self.shown:
            self._print("")

    def _print(self, line: str) -> None:
        print(f"\r{line:{self.shown}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self.shown = len(line)

    @staticmethod
    def _is_watched() -> bool:
        return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
