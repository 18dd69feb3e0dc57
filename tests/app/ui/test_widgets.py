from isoresponse.app.ui.widgets import Lines


def test_lines_that_are_cut_short_say_so(qtbot):
    qtbot.addWidget(lines := Lines(2))
    lines.say(text := "  ·  ".join(f"figure{number}" for number in range(30)))
    lines.resize(300, lines.height())
    shown = lines.fitting()
    assert shown.endswith("…") and text.startswith(shown[:-2]) and 4 <= shown.count("figure") < 15
    assert "figure29" in lines.toolTip()
    lines.resize(3000, lines.height())
    assert lines.fitting() == text
