import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gnnbench_tui.widgets.curves import Lens
from gnnbench_tui.widgets.plot import Plot, Series, smoothed


def drawn(plot, width=40, height=11):
    return [line.plain for line in plot(width, height)]


def first_dot_of_each_row(lines):
    return [next(x for x, cell in enumerate(line) if cell >= "⠁") for line in lines[:-1]]


def test_a_rising_line_runs_from_the_lower_left_to_the_upper_right():
    columns = first_dot_of_each_row(drawn(Plot([Series([0, 10], [0, 1])], y_range=(0, 1))))
    assert columns == sorted(columns, reverse=True)
    assert (columns[-1], columns[0] > 35) == (5, True)


def test_an_exponential_is_straight_on_a_log_scale_and_its_labels_are_in_its_own_units():
    x = np.linspace(0, 4, 200)
    lines = drawn(Plot([Series(x, 10**-x)], log=True))
    assert np.ptp(np.diff(first_dot_of_each_row(lines)[1:])) <= 1
    assert {"1", "0.01", "0.0001"} <= {line.partition("┤")[0].strip() for line in lines}


def test_a_point_is_on_the_row_of_the_label_with_its_value():
    mark = Series([5], [0.6], joined=False, glyph="◆")
    lines = drawn(Plot([Series([0, 10], [0, 1]), mark]))
    assert next(line for line in lines if "◆" in line).lstrip().startswith("0.6┤")


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.floats(), max_size=12), st.booleans(), st.integers(0, 60), st.integers(0, 14))
def test_any_numbers_at_any_size_stay_inside_the_frame(values, log, width, height):
    lines = Plot([Series(range(len(values)), values, name="loss")], log=log, empty="")(width, height)
    assert len(lines) <= max(height, 1)
    assert all(line.cell_len <= width for line in lines)


def test_smoothing_is_a_centred_mean_that_keeps_the_ends_and_the_gaps():
    assert smoothed([0, 3, 0, 3, 9], 0.4).tolist() == [0, 1, 2, 4, 9]
    first, gap, last = smoothed([1, math.inf, 3], 1)
    assert (first, math.isnan(gap), last) == (1, True, 3)


def test_zooming_keeps_the_latest_epochs_and_panning_stops_at_the_first():
    lens = Lens().zoomed(4)
    assert lens.plot([Series([0, 100], [1, 2])]).x_range == (75, 100)
    for _ in range(20):
        lens = lens.panned(-1)
    assert lens.window == (0, 0.25)
    assert lens.zoomed(0.01) == Lens()


def test_magnifying_shows_the_top_of_a_score_and_the_bottom_of_an_error():
    curve, lens = [Series([0, 1], [0, 100])], Lens().next("best_part")

    def labels(metric):
        return [float(line.partition("┤")[0]) for line in drawn(lens.plot(curve, metric)) if "┤" in line]

    assert min(labels("accuracy")) >= 75
    assert max(labels("rmse")) <= 26
