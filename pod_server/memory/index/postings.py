"""The inverted index in pod.db: for each term, the entries that have it, as the bits of one integer.

FTS5 would take word statistics from every pod in the file, visit each match of a common word, and keep deleted words
until a merge. A set of bits costs the same whatever it holds, and a neighbouring entry is one shift away.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pod_server.memory.model import compact_json
from pod_server.memory.pod import Pod

_BLOCK_BYTES = 256
_OF_TERMS = "SELECT term, start, bits FROM postings WHERE pod = ? AND term IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Postings:
    pod: Pod

    def read(self, terms: Collection[str]) -> dict[str, int]:
        sets: dict[str, bytearray] = defaultdict(bytearray)
        for term, start, bits in self.pod.run(f"{_OF_TERMS} ORDER BY term, block", compact_json(list(terms))):
            so_far = sets[term]
            so_far += bytes(start - len(so_far))
            so_far += bits
        return {term: int.from_bytes(raw, "little") for term, raw in sets.items()}

    def terms_between(self, first: str, last: str, limit: int) -> list[str]:
        statement = "SELECT DISTINCT term FROM postings WHERE pod = ? AND term >= ? AND term < ? LIMIT ?"
        return [row[0] for row in self.pod.run(statement, first, last, limit)]

    def having(self, term: str) -> int:
        return self.read([term]).get(term, 0)

    def toggle(self, changed: Mapping[int, Collection[str]]) -> None:
        """For each position, add it to the terms that lack it and remove it from those that have it."""
        blocks: dict[int, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for position, terms in changed.items():
            block, offset = divmod(position, _BLOCK_BYTES * 8)
            for term in terms:
                blocks[block][term] |= 1 << offset
        for block, flips in blocks.items():
            self._toggle_block(block, flips)

    def _toggle_block(self, block: int, members: dict[str, int]) -> None:
        pod, origin = self.pod, block * _BLOCK_BYTES
        for term, start, bits in pod.run(f"{_OF_TERMS} AND block = ?", compact_json(list(members)), block):
            members[term] ^= int.from_bytes(bits, "little") << 8 * (start - origin)
        kept, emptied = [], []
        for term, bits in members.items():
            if bits:
                whole = bits.to_bytes((bits.bit_length() + 7) // 8, "little")
                trimmed = whole.lstrip(b"\0")
                kept.append((pod.id, term, block, origin + len(whole) - len(trimmed), trimmed))
            else:
                emptied.append((pod.id, term, block))
        pod.sql.executemany("INSERT OR REPLACE INTO postings VALUES (?, ?, ?, ?, ?)", kept)
        pod.sql.executemany("DELETE FROM postings WHERE pod = ? AND term = ? AND block = ?", emptied)
