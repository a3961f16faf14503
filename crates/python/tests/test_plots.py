from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pytest

import isofold


def parse_elements(markup):
    elements, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: elements.append((tag, dict(attributes)))
    parser.feed(markup)
    return elements


def test_html_repr_escapes_page_into_one_iframe(points):
    title = '"></iframe><b id="injected">'
    figure = isofold.Isomap().fit(points).plot(points[:, 0], title=title)
    [(tag, attributes)] = parse_elements(figure._repr_html_())
    assert (tag, attributes["srcdoc"]) == ("iframe", figure.html())
    assert ("b", {"id": "injected"}) not in parse_elements(figure.html())


def test_arrays_and_tables_draw_the_same_image(points, tmp_path):
    labels = np.where(points[:, 0] > 0, "east", "west").astype(object)
    labels[0] = None
    columns = {"dim_0": points[:, 0], "dim_1": points[:, 1], "color": labels.tolist()}
    figures = [
        isofold.plot(points[:, :2], labels),
        isofold.plot(points, pd.Categorical(labels), axes=[0, 1]),
        isofold.plot(pd.DataFrame(columns), "color"),
        isofold.plot(pl.DataFrame(columns), "color", axes=["dim_0", "dim_1"]),
        isofold.plot(points[:, :2]),
    ]
    images = []
    for figure in figures:
        figure.save(tmp_path / "plot.png")
        images.append((tmp_path / "plot.png").read_bytes())
    assert images[0].startswith(b"\x89PNG")
    assert images[0] == images[1] == images[2] == images[3] != images[4]


def test_save_writes_html_and_rejects_other_extensions(points, tmp_path):
    figure = isofold.plot(points)
    figure.save(tmp_path / "plot.html")
    assert (tmp_path / "plot.html").read_text("utf-8") == figure.html()
    with pytest.raises(ValueError, match=r"\.html or \.png"):
        figure.save(tmp_path / "plot.svg")


def test_invalid_argument_error_names_argument_or_column(points):
    with pytest.raises(ValueError, match=r"color must have shape \(160,\)"):
        isofold.plot(points, [1, 2])
    with pytest.raises(ValueError, match="no column `7`"):
        isofold.plot(points, axes=[0, 7])
    with pytest.raises(ValueError, match="no column `kind`"):
        isofold.plot(pl.DataFrame({"dim_0": [1.0]}), "kind")


def test_page_contains_only_axes_color_and_tooltip(points):
    public = pd.DataFrame({"dim_0": points[:, 0], "dim_1": points[:, 1], "group": points[:, 2] > 0})
    frame = public.assign(email=[f"user{index}@example.org" for index in range(len(points))], salary=points[:, 3])
    assert isofold.plot(frame, "group").html() == isofold.plot(public, "group").html()
    page = isofold.plot(frame, "group", tooltip="em*").html()
    assert page == isofold.plot(frame.drop(columns="salary"), "group", tooltip=["email"]).html()
    assert page != isofold.plot(public, "group").html()
    assert isofold.plot(points, axes=[0, 1]).html() == isofold.plot(points[:, :2]).html()


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("estimator", [isofold.Isomap(), isofold.Mapper(clusters=2)], ids=repr)
def test_estimator_page_contains_tooltip_values(points, estimator, container):
    estimator.fit(points)
    first, second = (container({"name": [f"{prefix}{index}" for index in range(160)]}) for prefix in "ab")
    pages = {estimator.plot(tooltip=tooltip).html() for tooltip in (None, first, second)}
    assert len(pages) == 3
    with pytest.raises(ValueError, match=r"tooltip\['name'\] must have shape \(160,\)"):
        estimator.plot(tooltip=container({"name": [1, 2]}))


def test_tooltip_does_not_change_image(points, tmp_path):
    isofold.plot(points).save(tmp_path / "plain.png")
    isofold.plot(points, tooltip={"id": range(160)}).save(tmp_path / "tooltip.png")
    assert (tmp_path / "tooltip.png").read_bytes() == (tmp_path / "plain.png").read_bytes()


def test_tooltip_cannot_replace_an_axis(points):
    with pytest.raises(ValueError, match="already has a column named `dim_0`"):
        isofold.plot(points, tooltip={"dim_0": range(160)})


def test_rows_without_coordinates_warn(points):
    points[:2] = np.nan
    with pytest.warns(isofold.IsofoldWarning, match="2 rows have no coordinates"):
        isofold.plot(points)


def test_label_names_points_of_arrays_and_tables(points, tmp_path):
    names = [f"city {index}" for index in range(160)]
    table = pd.DataFrame({"dim_0": points[:, 0], "dim_1": points[:, 1], "city": names})
    images = []
    for figure in (isofold.plot(points[:, :2], label=names), isofold.plot(table, label="city"), isofold.plot(table)):
        figure.save(tmp_path / "plot.png")
        images.append((tmp_path / "plot.png").read_bytes())
    assert images[0] == images[1] != images[2]


def test_images_take_their_size_from_the_array(points):
    assert '"height":4' in isofold.plot(points, images=np.ones((160, 4, 6, 3))).html()
    assert '"height":5' in isofold.Isomap().fit(points).plot(images=np.ones((160, 25))).html()
    with pytest.raises(ValueError, match="images for 3 rows"):
        isofold.plot(points, images=np.ones((3, 25)))


@pytest.mark.parametrize("create_series", [lambda cells: pd.Series(cells, dtype="Int64"), pl.Series])
def test_nullable_large_integers_stay_distinct(points, create_series):
    page = isofold.plot(points, create_series([2**60, 2**60 + 1, None, None] * 40)).html()
    assert f'"{2**60}"' in page
    assert f'"{2**60 + 1}"' in page


def test_dates_get_a_color_bar(points):
    assert '"kind":"time"' in isofold.plot(points, np.arange(160).astype("M8[D]")).html()


def test_missing_glyphs_warn_when_an_image_is_saved(points, tmp_path):
    figure = isofold.plot(points, title="中文")
    with pytest.warns(isofold.IsofoldWarning, match="font lacks 2 character"):
        figure.save(tmp_path / "plot.png")
