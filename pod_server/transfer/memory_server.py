"""Read the file of the reference memory server (@modelcontextprotocol/server-memory): one JSON object a line."""

import json
import re

from nervous.common.errors import NervousError
from nervous.common.text import one_line
from pod_server import limits
from pod_server.memory.model import Ref, Relationship, SignalType
from pod_server.transfer.notes import Notes, key_for

_FIRST_LINE = re.compile(r'\s*\{.*"type"\s*:\s*"(entity|relation)"')
_META = {"imported_from": "server-memory"}


def recognises(text: str) -> bool:
    return bool(_FIRST_LINE.match(text))


def read(notes: Notes, text: str) -> None:
    """An entity becomes an event, each observation a claim that is PART_OF it, and a relation a claim and a link."""
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                item = json.loads(line)
                json.dumps(item, ensure_ascii=False).encode()  # Refuses half a surrogate pair.
                _add(notes, item)
        except (ValueError, RecursionError) as error:
            raise NervousError(f"line {number} is not a line of a memory server's file: {error}.") from None


def _add(notes: Notes, item: object) -> None:
    match item:
        case {"type": "entity", "name": str(name), "entityType": str(kind), "observations": list(observations)}:
            entity = notes.add(_key(name), SignalType.ENTITY, f"{_spaced(name)} ({kind})", _META)
            for observation in observations:
                if not isinstance(observation, str):
                    raise ValueError("an observation must be a string")
                gloss = f"{_spaced(name)} \u2014 {observation}"
                claim = notes.add(key_for(name, gloss), SignalType.CLAIM, gloss, _META)
                notes.links.append((claim, Relationship.PART_OF, entity, ""))
        case {"type": "relation", "from": str(source), "to": str(target), "relationType": str(kind)}:
            gloss = _spaced(f"{source} {kind} {target}")
            notes.add(key_for(gloss, gloss), SignalType.CLAIM, gloss, _META)
            ends = [Ref(_key(name), SignalType.ENTITY, notes.project) for name in (source, target)]
            notes.links.append((ends[0], Relationship.RELATED_TO, ends[1], one_line(gloss, 300)))
        case _:
            raise ValueError(
                "it is neither an entity (name, entityType, observations) nor a relation (from, to, relationType)"
            )


def _key(name: str) -> str:
    usable = name.strip() and name.isprintable() and len(name) <= limits.NAME_CHARS - 16
    return name if usable else key_for(name, name)


def _spaced(name: str) -> str:
    return name.replace("_", " ")
