"""The chart of what other alphas would give."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.config import ModelConfig
from monitor.formats.summary import TradeoffRow
from monitor.reporting.pages.charts import Axis, Chart, chart
from monitor.reporting.vocabulary import vocabulary_of


@dataclass(frozen=True)
class TradeoffFigure:
    """What `tradeoff.html` draws."""

    title: str
    chart: Chart
    sentence: str
    is_pooled_only: bool
    """Whether slices have thresholds of their own, which it leaves out."""


def tradeoff_figure(config: ModelConfig, rows: Sequence[TradeoffRow]) -> TradeoffFigure | None:
    """Each row has a tick that gives its figures, so the rows are evenly spaced."""
    words, rows = vocabulary_of(config), [row for row in rows if row.size is not None]
    across = Axis(
        [100 * (at + 0.5) / len(rows) for at in range(len(rows))],
        [(words.alpha_text(row.alpha), words.rough_size(row.size or 0)) for row in rows],
        ("wrong", "answered") if words.is_answer else ("alpha", "size"),
    )
    today = [row.size if row.alpha == config.alpha else None for row in rows]
    lines = {"line": [row.size for row in rows], "today": today}
    if (drawn := chart(across, lines, is_share=words.is_answer)) is None:
        return None
    title = (
        "Answered, at each limit on wrong answers" if words.is_answer else "Mean size at each alpha"
    )
    own = words.alpha_text(config.alpha)
    if any(size is not None for size in today):
        title += f"; the dot is today's, {own}"
    else:
        title += f"; the labels support no threshold for today's, {own}"
    return TradeoffFigure(title, drawn, words.tradeoff(rows), config.promises_slices)
