"""A walk as a Mermaid diagram or a Markdown outline. Whatever an agent saved stays text in both."""

import re

from nervous.common.text import one_line
from pod_server.memory import events, resources
from pod_server.memory.graph import Reached, Walk
from pod_server.memory.model import SETTLED_CERTAINTY, Ref, Relationship
from pod_server.memory.pod import Pod

_ARROWS = {Relationship.CONTRADICTS: "x--x", Relationship.RELATED_TO: "---", Relationship.SUPERSEDES: "==>"}
# How a link reads beside the event at its source, and beside the event at its target.
_ROLES = {
    Relationship.BUILDS_ON: ("Foundation of", "Builds on"),
    Relationship.ENABLES: ("Enabled by", "Enables"),
    Relationship.RELATED_TO: ("Related to", "Related to"),
    Relationship.CONTRADICTS: ("Contradicted by", "Contradicts"),
    Relationship.PART_OF: ("Includes", "Part of"),
    Relationship.EVOLVES_FROM: ("Evolved into", "Evolves from"),
    Relationship.SUPERSEDES: ("Superseded by", "Supersedes"),
}


def mermaid(walk: Walk) -> str:
    names = {step.ref: f"n{number}" for number, step in enumerate(walk.steps)}
    lines = ["graph LR"]
    for step in walk.steps:
        event = step.event
        detail = f"{event.signal_type} {event.value:.2f}, certainty {event.certainty:.2f}" if event else "not yet saved"
        style = "unsaved" if not event else "settled" if event.certainty >= SETTLED_CERTAINTY else "tentative"
        said = [str(step.ref), *filter(None, (event.gloss, event.correction) if event else ())]
        lines.append(f'  {names[step.ref]}["{"<br/>".join(map(_mermaid_text, said))}<br/>{detail}"]:::{style}')
    for link in walk.links:
        arrow = _ARROWS.get(link.relationship, "-->")
        lines.append(f"  {names[link.source]} {arrow}|{link.relationship}| {names[link.target]}")
    lines += [
        "  classDef settled stroke-width:3px",
        "  classDef tentative stroke-width:1px",
        "  classDef unsaved stroke-dasharray:4",
    ]
    return "\n".join(lines)


def outline(pod: Pod, walk: Walk, *, include_evidence: bool) -> str:
    root = walk.steps[0]
    lines = [f"# {_markdown_text(str(root.ref))}", "", _statement(root), ""]
    children: dict[Ref | None, list[Reached]] = {}
    for step in walk.steps:
        children.setdefault(step.parent, []).append(step)
    waiting = [root]
    while waiting:
        step = waiting.pop()
        if step.via:
            role = _ROLES[step.via.relationship][step.via.target == step.ref]
            note = f" Note: {_markdown_text(step.via.note)}" if step.via.note else ""
            title = f"{role} **{_markdown_text(str(step.ref))}**"
            lines.append(f"{'  ' * (step.depth - 1)}- {title}: {_statement(step)}{note}")
        if include_evidence:
            lines += (f"{'  ' * step.depth}- Evidence: {_markdown_text(line)}" for line in _evidence(pod, step))
        waiting += reversed(children.get(step.ref, []))
    return "\n".join(lines).rstrip() + "\n"


def _statement(step: Reached) -> str:
    if not (event := step.event):
        return "(not yet saved)"
    figures = f"({event.signal_type}, value {event.value:.2f}, certainty {event.certainty:.2f})"
    return f"{_markdown_text(event.gloss)} {figures}".lstrip()


def _evidence(pod: Pod, step: Reached) -> list[str]:
    if not step.event:
        return []
    lines = [f"source {step.event.source_id}"] if step.event.source_id else []
    for change in events.history(pod, step.event, 3):
        if change["direction"]:
            lines.append(
                f"{change['cause']} on {change['at'][:10]}" + (f", {change['note']}" if change["note"] else "")
            )
    return lines + [f"{each['resource_type']} {each['resource_id']}" for each in resources.select(pod, *step.ref)][:3]


def _mermaid_text(text: str) -> str:
    return re.sub(r"[^\w .,+/:-]", lambda found: f"#{ord(found[0])};", one_line(text, 80))


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>&]|\b_|_\b|^[#+~=-]", r"\\\g<0>", one_line(text, 300))
