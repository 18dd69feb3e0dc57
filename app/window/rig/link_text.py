"""The state of the rig's links, in words. A silent cell must never look like a dead link, nor the other way round."""

from typing import Literal, NamedTuple

from ...live import messages as m

_LINK_TONES: dict[str, "Tone"] = {"live": "good", "waiting": "warning", "lost": "bad"}
Tone = Literal["", "muted", "good", "warning", "bad"]


class Said(NamedTuple):
    """A line of the status. With no text, it is left out."""

    text: str = ""
    tone: Tone = ""


def script_state(status: m.Status, now: float) -> Said:
    """The rig's script, which asks what to play."""
    if not status.address:
        return Said()
    place = f"{status.address[0]}:{status.address[1]}"
    if status.last_request_time is None:
        return Said("Connected; no request yet.", "good") if status.clients else Said(f"Waiting on {place}.", "warning")
    ago = _ago(now - status.last_request_time)
    if status.clients:
        return Said(f"Connected; last request {ago}.", "good")
    return Said(f"Not connected to {place}; last request {ago}.", "warning")


def source_state(status: m.Status) -> Said:
    """Where the spikes come from."""
    if status.link and status.link.warning:
        return Said(f"{status.link.warning} {status.link.detail}", "warning")
    if status.link:
        state = {"live": "", "waiting": "Waiting. ", "lost": "Link lost. "}[status.link.state]
        return Said(state + status.link.detail or "Live", _LINK_TONES[status.link.state])
    return Said("Sent by the rig's script." if status.address else "A saved recording; nothing is live.", "muted")


def health(status: m.Status) -> Said:
    """Both links in a word or two. It is "live" only while spikes can arrive and a script is there to play."""
    link = status.link
    if status.mode != "rig":
        return Said()
    if link and link.state != "live":
        return Said("link lost" if link.state == "lost" else "waiting for spikes", _LINK_TONES[link.state])
    if link and link.warning:
        return Said("check the raw recording", "warning")
    if not status.clients:
        return Said("waiting for the script" if status.last_request_time is None else "script not connected", "warning")
    return Said("live", "good")


def cell_state(status: m.Status, units: tuple[str, ...], now: float) -> Said:
    """What the selected cells did in the last trial, if that says anything about the present."""
    if status.mode == "opened" or not units or status.last_trial_time is None:
        return Said()
    if status.link and status.link.state != "live":
        return Said("Unknown while the link is down.", "muted")
    counts = [status.last_counts[unit] for unit in units if unit in status.last_counts]
    when = f"the last trial, {_ago(now - status.last_trial_time)}"
    if not counts:
        return Said(f"Not recorded in {when}.", "warning")
    if any(counts):
        return Said(f"Active ({sum(counts):.4g}) in {when}.")
    others = sum(count != 0 for count in status.last_counts.values())
    return Said(f"Recorded but silent in {when}" + (f"; other cells that fired: {others:,}." if others else "."))


def trial_state(status: m.Status) -> Said:
    """How many trials were stored, and what became of the others."""
    counts = {
        "open": len(status.guidance.pending),
        "excluded": len(status.excluded_trials),
        "missing": status.lost - status.held,
        "held back unlabelled": status.held,
        "chosen at random for lack of time": status.late,
    }
    text = ", ".join([f"{status.trials:,} stored", *(f"{count:,} {what}" for what, count in counts.items() if count)])
    return Said(f"{text}.", "warning" if status.lost else "")


def _ago(seconds: float) -> str:
    if seconds < 2:
        return "just now"
    return f"{seconds:.0f} s ago" if seconds < 120 else f"{seconds / 60:.0f} min ago"
