"""A real Dask scheduler and two worker processes, on loopback."""

import json
import os
import subprocess
import time

import joblib
import nibabel
import numpy as np
import pytest

import mvpa

distributed = pytest.importorskip("distributed", reason="needs the cluster extra")


@pytest.fixture
def cluster(start, tmp_path):
    file, quiet = tmp_path / "scheduler.json", {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
    shared = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        file,
    ]
    start("dask", "scheduler", "--port", 0, *shared, **quiet)
    workers = [
        start("dask", "worker", "--nthreads", 1, "--no-nanny", *shared, **quiet) for _ in range(2)
    ]
    with distributed.Client(scheduler_file=file, timeout=60, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)
        yield json.loads(file.read_text())["address"], client, workers


@pytest.mark.parametrize("during", ["regions", "searchlight"])
def test_a_study_gives_the_local_results_though_a_worker_is_killed(
    cluster, study_file, start, command, monkeypatch, during
):
    address, client, workers = cluster
    by_pid = {worker.pid: worker for worker in workers}
    workers = {address: by_pid[pid] for address, pid in client.run(os.getpid).items()}
    extra = "[searchlight]\nradius = 4.5\npermutations = 300"
    remote, local = (study_file(extra, [1, 2, 3], f"{name}/study.toml") for name in "ab")
    run = start("mvpa", "run", remote, "--scheduler", address)

    def busy():
        done = len(list(remote.parent.glob("results/units/[!.]*.h5")))
        return (during == "regions" or done >= 3) and [
            workers[w] for w, tasks in client.processing().items() if tasks
        ]

    while not (victims := busy()):
        assert run.poll() is None, "the run ended before any work reached a worker"
        time.sleep(0.002)
    victims[0].kill()
    assert run.wait(timeout=200) == 0
    monkeypatch.setattr(mvpa, "report", lambda results, path, **options: path)
    command("run", local)
    for table in (local.parent / "results/tables").iterdir():
        assert (remote.parent / "results/tables" / table.name).read_text() == table.read_text()
    for path in (local.parent / "results/maps").iterdir():
        ours, theirs = (
            nibabel.load(p).get_fdata() for p in (remote.parent / "results/maps" / path.name, path)
        )
        np.testing.assert_array_equal(ours, theirs)


def test_python_functions_follow_the_backend(cluster, make_subject):
    subj, model = make_subject(), mvpa.pipeline(mvpa.step("anova", k=5), "ridge")
    with (
        distributed.Client(cluster[0]),
        distributed.get_task_stream() as stream,
        joblib.parallel_config("dask"),
    ):
        remote = mvpa.cross_validate(subj, model, permutations=40)
    assert stream.data
    np.testing.assert_array_equal(
        remote.null, mvpa.cross_validate(subj, model, permutations=40).null
    )
