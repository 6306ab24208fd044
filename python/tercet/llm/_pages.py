"""Who has which page of the cache. A full page of a prompt is shared by all that start alike."""

from collections import Counter


class Pages:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        # Those that have been given out at some time, and so take memory.
        self.made = 0
        self._users: Counter[int] = Counter()
        self._free: list[int] = []
        # A key stands for all tokens up to its page's end.
        self._by_key: dict[bytes, int] = {}
        self._keys: dict[int, bytes] = {}
        # Pages that have a key and no user, in the order in which they lost their last.
        self._idle: dict[int, None] = {}

    def count_available(self) -> int:
        return self.capacity - len(self._users)

    def take(self) -> int:
        """An idle page goes before a new one is made, so memory follows the most that is in use."""
        if self._free:
            page = self._free.pop()
        elif self._idle:
            del self._idle[page := next(iter(self._idle))]
            del self._by_key[self._keys.pop(page)]
        else:
            page, self.made = self.made, self.made + 1
        self._users[page] = 1
        return page

    def share(self, key: bytes) -> int | None:
        if (page := self._by_key.get(key)) is not None:
            self._idle.pop(page, None)
            self._users[page] += 1
        return page

    def publish(self, page: int, key: bytes) -> None:
        if key not in self._by_key:
            self._by_key[key], self._keys[page] = page, key

    def release(self, pages: list[int]) -> None:
        # The start of a prompt is the likeliest to come again, so it is the last to be reused.
        for page in reversed(pages):
            self._users[page] -= 1
            if self._users[page] == 0:
                del self._users[page]
                if page in self._keys:
                    self._idle[page] = None
                else:
                    self._free.append(page)
