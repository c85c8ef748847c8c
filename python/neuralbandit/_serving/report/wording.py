"""A summary in plain words, the same on the page and in the terminal."""

import math

from neuralbandit._serving.report.summary import Summary
from neuralbandit._serving.report.timeline import duration

MAX_NAME, MAX_RULE = 80, 400  # characters
LISTED_CHANGES = 10

_MISHAPS = {
    "late": ("Late rewards", "They came after the waiting time had ended, and were not counted."),
    "lost": ("Lost decisions", "The agent was down while they waited, so their reward is unknown."),
    "unrecorded": ("Unrecorded decisions", "They were served while the database was unreachable."),
    "skipped": ("Skipped updates", "Learning fell behind and passed them over. They still count."),
    "clipped": ("Capped rewards", "Their parts added up to a sum outside the allowed range."),
}


def number(value: float, digits: int = 3) -> str:
    """With about that many significant digits, and an exponent only if it is extreme."""
    if not 1e-6 < abs(value) < 1e12:
        return f"{value + 0.0:.{digits}g}"
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"


def reward(summary: Summary, value: float) -> str:
    return f"{number(100 * value)}%" if summary.are_clicks else number(value)


def difference(summary: Summary, value: float) -> str:
    sign = "+" if value > 0 else ""
    return sign + (f"{number(100 * value)} points" if summary.are_clicks else number(value))


def plain(name: object, longest: int = MAX_NAME) -> str:
    """A user's name for something, on one line and with nothing that a terminal would obey."""
    text = str(name)
    text = text if text.isprintable() and text.strip() else repr(text)
    half = longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[1 - half :]}"


def arm_name(name: str | int | None) -> str:
    return "(nameless candidates)" if name is None else plain(name)


def period(summary: Summary) -> str:
    if (timeline := summary.timeline) is None:
        return ""
    return f"From {timeline.moment(timeline.first)} to {timeline.moment(timeline.last)}"


def verdict(summary: Summary) -> str:
    """One of "better", "worse" and "unclear"."""
    low, high = summary.interval or (0, 0)
    return "better" if low > 0 else "worse" if high < 0 else "unclear"


def headline(summary: Summary) -> str:
    if summary.agent is None and summary.holdout is None:
        return "There are no results yet."
    if summary.agent is None:
        return "Only the hold-out has results so far."
    if summary.holdout is None or summary.lift is None:
        return f"The agent's average reward was {reward(summary, summary.agent.value)}."
    if verdict(summary) == "unclear":
        return "There is no clear difference yet between the agent and the hold-out."
    is_relative = summary.holdout.value > 0 and summary.agent.value >= 0
    size = abs(summary.lift)
    amount = f"{number(100 * size / summary.holdout.value, 2)}%" if is_relative else number(size)
    direction = "more" if summary.lift > 0 else "less"
    return f"The agent earned {amount} {direction} per decision than the hold-out."


def explanation(summary: Summary) -> str:
    if summary.agent is None and summary.ungraded:
        return "A decision is counted only if a reward is reported for it."
    if summary.agent is None:
        return "A decision is counted once the waiting time for its reward has ended."
    if summary.holdout is None or summary.lift is None or summary.interval is None:
        return "There are no results from a hold-out, so the lift cannot be measured."
    low, high = (difference(summary, end) for end in summary.interval)
    certainty = f"With 95% confidence, the true lift is between {low} and {high}."
    if math.isinf(summary.interval[0]):
        certainty = "There have been too few visitors to say how much of that is chance."
    return (
        f"The average reward was {reward(summary, summary.agent.value)} with the agent and "
        f"{reward(summary, summary.holdout.value)} in the hold-out: a lift of "
        f"{difference(summary, summary.lift)}. {certainty}"
    )


def differences(summary: Summary) -> str:
    if not summary.segments:
        return "The results do not show that any group of visitors needs a different option."
    keys = ", then ".join(map(plain, summary.features))
    return f"Different visitors do best with different options. What tells them apart is {keys}."


def budgets(summary: Summary) -> list[tuple[str, str, str, str]]:
    """Each one's name, limit, spending and price."""
    rows = []
    for name, budget in summary.budgets.items():
        spent = f"{number(budget.spent)} since it was set"
        if budget.total is None:
            limit = f"{budget.mean:,.10g} a decision, on average"
        else:
            limit = f"{budget.total:,.10g} every {duration(budget.every)}"
            spent = f"{number(budget.spent)} so far in this period"
            if budget.spent > budget.total and budget.exempt:
                spent += f", of which {number(budget.exempt)} could not be refused"
        price = number(budget.price, 2) if budget.price else "0, as there is enough"
        rows.append((plain(name), limit, spent, price))
    return rows


def decisions(summary: Summary) -> list[tuple[str, int, str]]:
    """Each kind of decision that there is, its count, and what it means."""
    agent, holdout = (mean.rows if mean else 0 for mean in (summary.agent, summary.holdout))
    rows = [
        ("Chosen by the agent", agent, "The agent picked what to show."),
        ("Held out", holdout, "The agent did not choose, and learnt nothing from them."),
        ("Not compared", summary.uncompared, "Made while there was no other group to compare."),
        ("Not graded", summary.ungraded, "No reward came. Graded ones of that option stand in."),
        ("Still waiting", summary.open, "Too recent to count, since rewards may yet come."),
    ]
    return [row for row in rows if row[1]]


def mishaps(summary: Summary) -> list[tuple[str, int, str]]:
    """Late and lost rewards are listed even if there are none, as that is news too."""
    return [
        (title, count, meaning)
        for field, (title, meaning) in _MISHAPS.items()
        if (count := getattr(summary.counts, field)) or field in ("late", "lost")
    ]


def changes(summary: Summary) -> list[str]:
    """When the latest were noticed, newest first."""
    if summary.timeline is None:
        return []
    latest = [summary.timeline.moment(time) for time in summary.changes[::-1][:LISTED_CHANGES]]
    earlier = len(summary.changes) - len(latest)
    return [*latest, f"and {earlier:,} earlier"] if earlier else latest
