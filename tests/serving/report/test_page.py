import html
import json
import re
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

from neuralbandit._serving.report import Counts

DAY = 86400
HOSTILE = [
    "<script>document.title = 'ran'</script>",
    '"><img src=x onerror=alert(1)>',
    "</title></svg></table><h1>hi",
    "&amp; <!--",
    "W" * 70,
]
# Frames the page, so that it is laid out at a chosen width and under its own policy.
INSPECTOR = """<iframe src="report.html" width="%d" height="800" onload='
    const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
    const boxes = all("figure:first-of-type .time").map(label => label.getBoundingClientRect())
        .filter(box => box.width);
    document.body.textContent = JSON.stringify({
        title: page.title,
        headings: all("h1").map(heading => heading.textContent),
        foreign: all("script, img, link, a").length,
        names: all(".figures bdi").map(name => name.textContent),
        overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
        labels_collide: boxes.some((box, at) => at && box.top == boxes[at - 1].top
            && box.left < boxes[at - 1].right),
        bars: all("rect").filter(bar => bar.getBoundingClientRect().height > 1).length,
    })'></iframe>"""


@pytest.fixture
def months(report_on):
    """Half a year and 3,000 arms. The first five lead, and "new" takes over in the last days."""
    rng, rows = np.random.default_rng(0), 100_000
    arms = np.where(rng.random(rows) < 0.6, rng.integers(5, size=rows), np.arange(rows) % 2999)
    arms[-4000::2] = 2999
    held, times = np.arange(rows) % 10 == 0, 1.77e9 + np.linspace(0, 180 * DAY, rows)
    return report_on(
        rng.random(rows) < np.where(held, 0.04, 0.06),
        name=HOSTILE[2],
        times=times,
        arms=arms,
        arm_names=[*HOSTILE, *range(2994), "new"],
        held_out=held,
        changes=times[::50],
        counts=Counts(late=1234, unrecorded=7),
    )


@pytest.mark.parametrize("width", [360, 1200])
def test_a_browser_shows_names_as_text_on_a_page_that_fits(months, chromium, tmp_path, width):
    months.to_html(tmp_path / "report.html")
    (tmp_path / "inspector.html").write_text(INSPECTOR % width)
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--dump-dom"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [chromium, *flags, *offline, f"--user-data-dir={tmp_path}", "inspector.html"]
    dom = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert seen["title"] == f"Report on {HOSTILE[2]}"
    assert len(seen["headings"]) == 1 and seen["foreign"] == 0
    assert set(seen["names"][:6]) == {*HOSTILE, "new"}
    assert not seen["overflows"] and not seen["labels_collide"]
    assert seen["bars"] > 100


def test_the_page_says_it_all_and_stays_small(months):
    page = months.to_html()
    assert re.search(r"The agent earned \d\d% more per decision than the hold-out", page)
    for fact in ["1,234", "Unrecorded decisions", "and 1,990 earlier", "more</bdi>", "02 Feb 2026"]:
        assert fact in page
    assert len(page) < 100_000
    assert "//" not in page


def test_without_a_holdout_it_shows_the_rest(report_on):
    report = report_on([0, 0, 0, 1] * 100, changes=[1_772_326_800])
    page = report.to_html()
    assert "average reward was 25.0%" in page and "cannot be measured" in page
    assert page.count("<figure") == 2 and "01 Mar 2026, 01:00 UTC" in page
    assert "100.0%  hats" in str(report)


@pytest.mark.parametrize(
    ("agent", "holdout", "said"),
    [
        (15, 10, "earned 50% more"),
        (5, 10, "earned 50% less"),
        (10, 10, "no clear difference"),
        (-5, -10, "earned 5.00 more"),
    ],
)
def test_the_headline_is_the_lift(report_on, agent, holdout, said):
    held = np.arange(400) < 200
    report = report_on(np.where(held, holdout, agent) + np.tile([-1, 1], 200), held_out=held)
    assert said in str(report).splitlines()[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [0, 1, 300])
@pytest.mark.parametrize("scale", [0, 1, -1e-300, 1e300, np.nan])
@pytest.mark.parametrize("clock", [(0, 0), (0, 1), (1.8e9, 0.001), (1.8e9, 1e6), (1.8e18, 1e9)])
def test_any_amount_of_any_reward_on_any_clock_makes_a_page(report_on, rows, scale, clock):
    at = np.arange(rows)
    times = clock[0] + at * clock[1]
    report = report_on(at % 2 * scale, times=times, held_out=at % 3 == 1, arms=at % 2 - 1)
    assert not re.search(r"\b(nan|inf|None)\b", report.to_html() + str(report))


def test_names_cannot_steer_a_terminal_or_break_the_file(report_on, tmp_path):
    report = report_on([0, 1, 0], arms=[0, 1, 2], arm_names=["\x1b[2J\n", "\ud800", "x" * 10**6])
    assert str(report).replace("\n", "").isprintable() and len(str(report)) < 1000
    assert report.to_html(tmp_path / "page.html") == (tmp_path / "page.html").read_text("utf-8")


def test_budgets_show_their_limit_and_what_was_spent(report_on):
    budgets = {
        "<spend>": SimpleNamespace(
            total=50, every=DAY, mean=None, spent=51.5, exempt=2, price=0.25
        ),
        "coupons": SimpleNamespace(total=None, every=None, mean=0.1, spent=1200, exempt=0, price=0),
    }
    report = report_on([0, 1], budgets=budgets)
    assert str(report).endswith(
        "Budget <spend> (50 every day)\n"
        "  Spent: 51.5 so far in this period, of which 2.00 could not be refused\n"
        "  Price now: 0.25\n"
        "Budget coupons (0.1 a decision, on average)\n"
        "  Spent: 1,200 since it was set\n"
        "  Price now: 0, as there is enough"
    )
    assert all(fact in report.to_html() for fact in ["&lt;spend&gt;", "0.1 a decision", "1,200"])


@pytest.mark.parametrize("nights", [1, 2, 4, 9])
def test_each_nightly_batch_has_its_own_bar(report_on, nights):
    night = np.arange(nights).repeat(3000)
    page = report_on(night % 2, times=1.8e9 + night * 86400).to_html()
    assert page.count("<rect") == nights
    assert page.count("<polyline") == 1
