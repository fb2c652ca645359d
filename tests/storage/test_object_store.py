"""Against SeaweedFS, a real S3 server, on the loopback interface."""

import contextlib
import json
import secrets
import shutil
import socket
import subprocess
import threading
import time

import obstore
import polars as pl
import pytest
from pyarrow import fs

import polars_eval as pe
from polars_eval.storage.bucket import BucketFolder
from tests.helpers import Labelled, labelled
from tests.storage.test_datasets import assigned

pytestmark = pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not installed")

KEY, SECRET = "dummy-key", "dummy-secret"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user | {"actions": ["Admin"]}]}))
    names = [f"{p}.port{g}" for p in ("master", "volume", "filer", "s3") for g in ("", ".grpc")]
    flags = dict(zip(names, free_ports(len(names)), strict=True))
    flags |= {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false"}
    flags |= {"dir": folder, "s3": "true", "s3.config": folder / "s3.json", "s3.port.iceberg": 0}
    flags |= {"master.volumeSizeLimitMB": 64, "volume.max": 50, "master.electionTimeout": "1s"}
    line = ["weed", "server", *(f"-{name}={value}" for name, value in flags.items())]
    endpoint = f"http://127.0.0.1:{flags['s3.port']}"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(line, cwd=folder, **quiet) as server:
        try:
            make_bucket(endpoint)
            yield {
                "aws_endpoint_url": endpoint,
                "aws_region": "us-east-1",
                "aws_access_key_id": KEY,
                "aws_secret_access_key": SECRET,
            }
        finally:
            server.kill()


def make_bucket(endpoint):
    store = fs.S3FileSystem(
        access_key=KEY,
        secret_key=SECRET,
        region="us-east-1",
        endpoint_override=endpoint,
        allow_bucket_creation=True,
    )
    for _ in range(120):
        with contextlib.suppress(OSError):
            store.create_dir("data")
            with store.open_output_stream("data/ready") as file:
                return file.write(b"yes")
        time.sleep(0.5)
    raise TimeoutError("SeaweedFS did not start")


@pytest.fixture
def url():
    return f"s3://data/{secrets.token_hex(4)}/my set"


def holds(url, options, frame):
    found = pe.read(url, storage_options=options).collect()
    return found.equals(frame.sort("split", maintain_order=True))


def is_tidy(url, options):
    listed = {file["name"] for file in pe.manifest(url, storage_options=options)["files"]}
    return set(BucketFolder(url, options).sizes()) == listed | {"manifest.parquet"}


def put(url, options, name, content):
    config = {"config": options, "client_options": {"allow_http": True}}
    obstore.store.from_url(url, **config).put(name, content)


def test_write_read_and_overwrite(url, options, tmp_path):
    written = assigned().eval.write(url, schema=Labelled, storage_options=options)
    assert written["fingerprint"] == assigned().eval.write(tmp_path, schema=Labelled)["fingerprint"]
    assert holds(url, options, assigned())
    with pytest.raises(pe.EvalError, match="overwrite=True"):
        assigned().eval.write(url, storage_options=options)
    again = (
        pe.read(url, storage_options=options).sort("id").drop("split", "fold").eval.split(key="id")
    )
    again.eval.write(url, overwrite=True, storage_options=options)
    assert holds(url, options, labelled(300).sort("id").eval.split(key="id"))
    assert is_tidy(url, options)


def test_scan_and_prepare_from_and_to_the_store(url, options):
    for index, piece in enumerate(labelled().iter_slices(50)):
        put(
            url,
            options,
            f"raw/{index}.csv",
            (piece.write_csv() + f"{100 + index},cheap,1\n").encode(),
        )
    assert pe.scan(f"{url}/raw/0.csv", storage_options=options).collect().height == 51
    for source in (f"{url}/raw", f"{url}/raw/*.csv"):
        written = pe.prepare(
            source,
            f"{url}/out",
            schema=Labelled,
            max_rejected=2,
            overwrite=True,
            storage_options=options,
        )
        assert holds(f"{url}/out", options, labelled().eval.stratified(schema=Labelled))
        assert (
            pe.scan(written["preparation"]["rejected"], storage_options=options).collect().height
            == 2
        )
    assert SECRET not in json.dumps(written)


def test_a_reader_sees_the_old_dataset_during_and_after_a_failed_overwrite(
    url, options, monkeypatch
):
    assigned().eval.write(url, storage_options=options)
    during = []

    def fail(*_):
        during.append((holds(url, options, assigned()), is_tidy(url, options)))
        raise KeyboardInterrupt

    monkeypatch.setattr(BucketFolder, "publish", fail)
    with pytest.raises(KeyboardInterrupt):
        assigned(seed=1).eval.write(url, overwrite=True, storage_options=options)
    assert during == [(True, False)]
    assert holds(url, options, assigned())
    assert is_tidy(url, options)


def test_the_next_write_clears_what_a_killed_one_left(url, options):
    put(url, options, f"train-{'0' * 16}-00000.parquet", b"half")
    assigned().eval.write(url, storage_options=options)
    assert is_tidy(url, options)


@pytest.mark.parametrize("replacing", [False, True])
def test_of_racing_writers_one_wins_whole(replacing, url, options, monkeypatch):
    if replacing:
        assigned(seed=9).eval.write(url, storage_options=options)
    frames, outcomes = [assigned(seed=seed) for seed in range(3)], {}
    ready, publish = threading.Barrier(len(frames)), BucketFolder.publish
    monkeypatch.setattr(BucketFolder, "publish", lambda *given: (ready.wait(60), publish(*given)))

    def write(index):
        try:
            outcomes[index] = frames[index].eval.write(url, overwrite=True, storage_options=options)
        except pe.EvalError as error:
            outcomes[index] = str(error)

    threads = [threading.Thread(target=write, args=[index]) for index in range(len(frames))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    (winner,) = (index for index, outcome in outcomes.items() if isinstance(outcome, dict))
    assert all("finished first" in outcomes[index] for index in outcomes.keys() - {winner})
    assert holds(url, options, frames[winner])
    assert is_tidy(url, options)


@pytest.mark.parametrize("fault", ["bucket", "credentials"])
@pytest.mark.parametrize("action", [pe.read, pe.scan, assigned().eval.write])
def test_a_missing_bucket_or_wrong_credentials_name_the_url_and_no_secret(fault, action, options):
    url = "s3://data/x" if fault == "credentials" else "s3://no-such-bucket/x"
    given = options | ({"aws_secret_access_key": "wrong-secret"} if fault == "credentials" else {})
    with pytest.raises(pe.EvalError, match=url) as raised:
        action(url, storage_options=given)
    assert given["aws_secret_access_key"] not in str(raised.value)
    assert pl.Series(list(BucketFolder("s3://data", options).sizes())).eq("x").sum() == 0
