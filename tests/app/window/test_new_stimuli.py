from dataclasses import replace

from isoresponse.app.live import messages as m


def test_the_panel_orders_stimuli_and_allows_only_those_still_held(bench, chirps, tmp_path):
    experiment = chirps.rebuilt()
    made = experiment.create_stimuli("drive", "ctx-sweep", 3, folder=tmp_path)
    loop = bench(experiment)
    loop.answers = False
    guidance = m.GuidanceState(banned=frozenset(made), unreviewed=frozenset(made[:2]))
    loop.session.receive(replace(loop.session.status, guidance=guidance))
    loop.session.select_cells(["ctx-sweep"])
    panel = loop.panel("new-stimuli")
    marks = [panel.list.item(place).text().split() for place in range(panel.list.count())]
    assert marks == [[made[0], "held"], [made[1], "held"], [made[2], "banned"]]

    panel.list.item(1).setSelected(True)
    loop.settle()
    assert loop.session.selection.stimuli == (made[1],)
    assert experiment.stimuli.recipes[made[1]]["parents"][0] in panel.recipe.text()
    panel.ban.click()
    assert loop.sent[-1] == m.Ban((made[1],))
    panel.allow_held.click()
    assert loop.sent[-1] == m.Ban(tuple(made[:2]), banned=False)
    panel.form.put(goal="iso")
    panel.make.click()
    assert loop.sent[-1] == m.MakeStimuli("iso", ("ctx-sweep",), 20, made[1], hold=True)


def test_the_panel_says_why_parameters_cannot_be_made_from(bench, tones):
    panel = bench(tones).panel("new-stimuli")
    assert "sounds or images" in panel.empty.text() and not panel.make.isEnabled()
