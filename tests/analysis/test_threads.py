from threadpoolctl import ThreadpoolController, threadpool_limits

from isoresponse.acquisition import Parameter, Space, Trial
from isoresponse.analysis import Experiment, cell_tunings
from isoresponse.analysis.model.parametric import inference


def counts():
    return {pool["num_threads"] for pool in ThreadpoolController().select(user_api="blas").info()}


def test_fits_from_python_use_one_thread_and_leave_the_user_s_own_limit(monkeypatch):
    seen, solve = set(), inference.solve
    monkeypatch.setattr(inference, "solve", lambda *given: seen.update(seen or counts()) or solve(*given))
    experiment = Experiment(Space([Parameter("x", 0, 1)]), ["u"])
    with threadpool_limits(2):
        before = counts()
        for _ in range(30):
            suggestion = experiment.suggest("map")
            experiment.add(Trial.of_values(suggestion.stimulus, {"u": round(20 * suggestion.parameters["x"])}))
        cell_tunings(experiment)
        assert (seen, counts()) == ({1}, before)
