"""The report as one HTML page, with no script and nothing to fetch."""

from collections.abc import Iterable, Iterator
from importlib import resources
from xml.etree.ElementTree import Element, tostring

from neuralbandit._serving.report import charts, wording
from neuralbandit._serving.report.markup import tag
from neuralbandit._serving.report.summary import Summary
from neuralbandit._serving.report.timeline import Timeline, duration

_FETCH_NOTHING = "default-src 'none'; style-src 'unsafe-inline'"
_HOLDOUT = (
    "The hold-out is a share of visitors, drawn by lot, who get the old system's choice or a "
    "random one instead of the agent's. A decision is one thing shown to one visitor."
)
_BUDGETS = (
    "The price is the extra reward that one unit of a budget must bring to be worth spending. "
    "Spending cannot be refused in the hold-out, or when nothing on offer is affordable."
)


def render(summary: Summary) -> str:
    title = f"Report on {wording.plain(summary.name)}"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_FETCH_NOTHING),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", (resources.files(__package__) / "page.css").read_text("utf-8")),
    )
    header = tag(
        "header",
        tag("p", tag("b", title), tag("span", wording.period(summary)), class_="about"),
        tag("h1", wording.headline(summary), class_=wording.verdict(summary)),
        tag("p", wording.explanation(summary)),
    )
    if summary.holdout:
        header.append(tag("p", _HOLDOUT, class_="aside"))
    page = tag("html", head, tag("body", header, *_sections(summary)), lang="en")
    return f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"


def _sections(summary: Summary) -> Iterator[Element]:
    if timeline := summary.timeline:
        yield _section("Who gets what", *_segments(summary))
        yield _section("Reward over time", *_rewards(summary, timeline))
        if summary.arms:
            yield _section("What the agent showed", *_arms(summary, timeline))
        yield _section("Changes noticed", *_changes(summary))
    if budgets := wording.budgets(summary):
        table = _figures(["Budget", "Limit", "Spent", "Price now"], budgets, "budgets")
        yield _section("Budgets", table, tag("p", _BUDGETS, class_="aside"))
    if decisions := wording.decisions(summary):
        yield _section("Decisions", _counts(decisions))
    yield _section("Late or lost rewards", _counts(wording.mishaps(summary)))


def _section(title: str, *content: Element) -> Element:
    return tag("section", tag("h2", title), *content)


def _key(colour: str, name: str) -> Element:
    return tag("span", tag("i", class_=colour), tag("bdi", name), class_="key")


def _segments(summary: Summary) -> Iterator[Element]:
    yield tag("p", wording.differences(summary))
    colours = {arm.name: f"arm{at}" for at, arm in enumerate(summary.arms[: charts.COLOURED_ARMS])}
    rows: list[list[Element | str]] = [
        [
            tag("bdi", wording.plain(segment.rule, wording.MAX_RULE)),
            f"{segment.share:.0%}",
            _key(colours.get(segment.arm, "others"), wording.plain(segment.arm)),
            f"{segment.arm_share:.0%}",
        ]
        for segment in summary.segments
    ]
    if rows:
        yield _figures(["Who", "Share of recent traffic", "What they get", "How often"], rows)


def _rewards(summary: Summary, timeline: Timeline) -> Iterator[Element]:
    yield tag(
        "p",
        f"The average reward per decision, with a dot for every {duration(timeline.step)}. "
        "The shading shows how far chance alone could have moved it.",
    )
    keys = [
        ("agent", "Agent", summary.agent),
        ("holdout", "Hold-out", summary.holdout),
        ("change", "Change noticed", summary.changes),
    ]
    yield tag("p", *(_key(colour, name) for colour, name, shown in keys if shown), class_="legend")
    yield charts.rewards_chart(summary, timeline)


def _arms(summary: Summary, timeline: Timeline) -> Iterator[Element]:
    yield tag("p", "Each option's share of the agent's decisions. The hold-out is not included.")
    yield charts.shares_chart(summary, timeline)
    rows: list[list[Element | str]] = [
        [
            _key(f"arm{at}" if at < charts.COLOURED_ARMS else "others", wording.arm_name(arm.name)),
            f"{arm.share:.1%}",
            f"{arm.shares[-1]:.1%}",
            "" if arm.mean_reward is None else wording.reward(summary, arm.mean_reward),
        ]
        for at, arm in enumerate(summary.arms)
    ]
    if more := summary.n_arms - len(summary.arms):
        share = 1 - sum(arm.share for arm in summary.arms)
        latest = max(1 - sum(arm.shares[-1] for arm in summary.arms), 0)
        rows.append([_key("others", f"{more:,} more"), f"{share:.1%}", f"{latest:.1%}", ""])
    yield _figures(["Option", "Share overall", "Share in the last bar", "Average reward"], rows)
    yield tag(
        "p",
        "Options are shown to different visitors, so their average rewards are not a fair contest.",
        class_="aside",
    )


def _changes(summary: Summary) -> Iterator[Element]:
    if not summary.changes:
        yield tag("p", "The agent noticed no sudden change in what works.")
        return
    yield tag("p", "At these times the agent noticed a change in what works, and explored again.")
    yield tag("ul", *(tag("li", moment) for moment in wording.changes(summary)))


def _counts(rows: list[tuple[str, int, str]]) -> Element:
    return _table(([title, f"{count:,}", meaning] for title, count, meaning in rows), "counts")


def _figures(
    titles: list[str], rows: Iterable[Iterable[Element | str]], kind: str = "figures"
) -> Element:
    return _table([[tag("b", title) for title in titles], *rows], kind)


def _table(rows: Iterable[Iterable[Element | str]], kind: str) -> Element:
    lines = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table", *lines, class_=kind)
