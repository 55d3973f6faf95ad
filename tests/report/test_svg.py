import re
from xml.etree import ElementTree

import numpy as np

import calibrant
from benchmarks.timing import mixtures
from calibrant.report.chart import Chart, Line, Points
from calibrant.report.svg import MOST_POINTS, draw

SVG = "{http://www.w3.org/2000/svg}"


def texts(chart, tag="text"):
    return [each.text for each in ElementTree.fromstring(draw(chart)).iter(SVG + tag)]


def test_users_text_stays_text():
    name = '"><script>&'
    chart = Chart(name, name, name, [Points([1], [2], [name], label=name)], x_ticks=[(1, name)])
    assert texts(chart).count(name) == 4
    assert texts(chart, "title") == [name]


def test_a_crowd_is_thinned_but_keeps_its_stray():
    x, y = np.random.default_rng(0).standard_normal((2, 20_000))
    y[777] = 9
    names = texts(Chart("", "", "", [Points(x, y, [f"s{i}" for i in range(x.size)])]), "title")
    assert "s777" in names
    assert len(names) <= MOST_POINTS


def test_ticks_differ_on_a_narrow_range_far_from_zero():
    ticks = [t for t in texts(Chart("", "", "", [Line([0, 1], [1e6, 1e6 + 1])])) if t]
    assert {"1000000", "1000000.2", "1000001"} <= set(ticks)


def test_a_narrow_peak_survives_in_a_long_line():
    x = np.arange(50_000.0)
    svg = draw(Chart("", "", "", [Line(x, x == 31_234)]))
    outline = max(re.findall(r' d="M([^"]*)"', svg), key=len)
    assert len(set(outline.split()[1::2])) == 2
    assert len(svg) < 20_000
    assert (
        len(draw(Chart("", "", "", [Line(x[:5000], np.tile(np.sin(x[:5000]), (500, 1)))])))
        < 500_000
    )


def test_the_highest_and_lowest_lines_are_drawn_across_a_gap():
    y = np.random.default_rng(0).random((500, 1)) * [1, 1, np.nan, 1, 1]
    names = texts(Chart("", "", "", [Line(np.arange(5), y, list(map(str, range(500))))]), "title")
    assert {str(y[:, 0].argmin()), str(y[:, 0].argmax())} <= set(names)


def test_a_report_on_20_000_samples_stays_small():
    values, amounts = mixtures(20_000, 30, sources=4)
    spectra = calibrant.Spectra(
        values=values,
        axis=np.arange(30.0),
        ids=[f"sample-{i}" for i in range(len(values))],
        references={"fat": amounts[:, 0]},
    )
    built = calibrant.build(spectra, target="fat", families=["pls"], preprocess=["raw"])
    assert len(built.page().html().encode()) < 1_500_000


def test_a_count_has_whole_ticks():
    chart = Chart("", "", "", [Line([1, 2, 3], [50, 60, 90])], wide=True, x_counts=True)
    assert [text for text in texts(chart) if text and float(text) < 40] == ["1", "2", "3"]
