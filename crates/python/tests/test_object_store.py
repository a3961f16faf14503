"""Inputs, outputs and models on a real S3 server. Every request passes through a proxy that can break it."""

import io
import itertools
import json
import multiprocessing
import os
import signal
import subprocess
import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import isofold
from benches import s3_server
from benches.s3_server import Fault

pytestmark = pytest.mark.skipif(s3_server.find_weed() is None, reason="SeaweedFS's `weed` is not on PATH")
TIMEOUT_SECONDS = 300


def create_table(row_count, seed=0, payload_bytes=0):
    """Return three features, an id, and optionally a column that does not compress."""
    random = np.random.default_rng(seed)
    columns = {"id": np.arange(row_count) + seed * 10**6} | {name: random.normal(size=row_count) for name in "xyz"}
    if payload_bytes:
        columns["payload"] = [random.bytes(payload_bytes) for _ in range(row_count)]
    return pa.table(columns)


def encode_parquet(table, **options):
    pq.write_table(table, buffer := io.BytesIO(), **options)
    return buffer.getvalue()


class Store:
    """A prefix of the bucket that belongs to one test, and a working directory with a `model.isofold`."""

    def __init__(self, server, proxy, directory, program):
        self.client, self.proxy, self.directory, self.program = server.client, proxy, directory, program
        self.prefix = f"{uuid.uuid4().hex}/"
        self.url = f"s3://lake/{self.prefix}"
        self.environment = s3_server.create_environment(proxy.server_port)

    def put(self, key, content):
        body = encode_parquet(content) if isinstance(content, pa.Table) else content
        self.client.put_object(Bucket="lake", Key=self.prefix + key, Body=body)

    def put_directory(self, directory):
        """Upload the files of a local directory to the prefix of the same name."""
        for path in filter(os.path.isfile, (self.directory / directory).rglob("*")):
            self.put(path.relative_to(self.directory).as_posix(), path.read_bytes())

    def get(self, key):
        return self.client.get_object(Bucket="lake", Key=self.prefix + key)["Body"].read()

    def read_table(self, key):
        return pq.read_table(pa.BufferReader(self.get(key)))

    def delete(self, key):
        self.client.delete_object(Bucket="lake", Key=self.prefix + key)

    def list_keys(self, prefix, *, with_markers=False):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket="lake", Prefix=self.prefix + prefix)
        keys = (item["Key"].removeprefix(self.prefix + prefix) for page in pages for item in page.get("Contents", []))
        return sorted(key for key in keys if with_markers or not key.startswith(".isofold/"))

    def count_incomplete_uploads(self):
        uploads = self.client.list_multipart_uploads(Bucket="lake").get("Uploads", [])
        return sum(self.prefix in upload["Key"] for upload in uploads)

    def start(self, *args, **variables):
        """Start the command. `@` at the start of an argument stands for this test's prefix."""
        self.proxy.requests.clear()
        args = [self.url + arg[1:] if arg.startswith("@") else arg for arg in args]
        options = {"cwd": self.directory, "env": self.environment | variables, "text": True}
        return subprocess.Popen([self.program, *args], stderr=subprocess.PIPE, **options)

    def run(self, *args, status=0, **variables):
        """Run the command, check its exit status, and return its messages."""
        with self.start(*args, **variables) as process:
            messages = process.communicate(timeout=TIMEOUT_SECONDS)[1]
        assert process.returncode == status, messages
        return messages

    def transform(self, *args, **options):
        return self.run("transform", "model.isofold", *args, **options)

    def transform_locally(self, table):
        pq.write_table(table, self.directory / "expected-input.parquet")
        self.transform("expected-input.parquet", "-o", "expected.parquet")
        return pq.read_table(self.directory / "expected.parquet")


@pytest.fixture(scope="module")
def server():
    with s3_server.start_server() as server:
        yield server


@pytest.fixture
def store(server, tmp_path, command_path):
    with s3_server.Proxy(server.port) as proxy:
        store = Store(server, proxy, tmp_path, command_path)
        pq.write_table(create_table(300), tmp_path / "train.parquet")
        store.run("embed", "train.parquet", "-o", "train.csv", "--method", "pca", "--save-model", "model.isofold")
        yield store


def test_prefixes_globs_and_every_format_give_the_bytes_of_a_local_run(store):
    directory = store.directory / "in"
    for name in ("day=1/site=a%2Fb", "day=2/site=c d", "day=2/_temporary", "_old"):
        (directory / name).mkdir(parents=True)
    pq.write_table(create_table(9000, 1), directory / "day=1/site=a%2Fb/100% é+[1]#?.parquet", row_group_size=1000)
    pq.write_table(create_table(50, 2), directory / "day=1/site=a%2Fb/no-extension")
    pq.write_table(create_table(0), directory / "day=1/site=a%2Fb/empty.parquet")
    pyarrow.csv.write_csv(create_table(9000, 3), directory / "day=2/site=c d/a%20b.csv")
    pyarrow.feather.write_feather(create_table(9000, 4), directory / "day=2/site=c d/c.arrow", chunksize=1000)
    for name in ("day=2/_temporary/a.parquet", "_old/a.parquet", "_SUCCESS", "README.md"):
        (directory / name).write_text("not rows")
    store.put_directory("in")
    store.put("in/day=1/", b"")
    for pattern in ("in", "in/", "in/day=2", "in/**/*.parquet", "in/day=*", "in/day=2/site=c d/a%20b.csv"):
        expected = store.transform(pattern, "-o", "expected.parquet")
        actual = store.transform(f"@{pattern}", "-o", "@actual.parquet")
        assert store.get("actual.parquet") == (store.directory / "expected.parquet").read_bytes(), pattern
        assert actual.count("_old: skipped") == expected.count("_old: skipped")

    store.transform("in", "-o", "out/")
    store.transform("@in", "-o", "@out/")
    assert len(store.list_keys("out/")) == 5
    for key in store.list_keys("out/"):
        assert store.get(f"out/{key}") == (store.directory / "out" / key).read_bytes(), key
    assert "5 file(s) were already up to date" in store.transform("@in", "-o", "@out/")


def test_model_report_and_plot_are_stored_and_hold_no_credential(store):
    store.put("in/day=1/a.npy", np.lib.format.magic(1, 0))
    assert "a.npy" in store.run("inspect", "@in", status=1)
    np.save(buffer := io.BytesIO(), np.random.default_rng(0).normal(size=(300, 40)))
    store.put("in/day=1/a.npy", buffer.getvalue())
    for output in ("@out.parquet", "@out/"):
        extras = ["--save-model", "@m.isofold", "--report", "@r.json", "--plot", "@p.html", "--tooltip", "day"]
        store.run("embed", "@in", "-o", output, "--method", "pca", *extras)
    store.run("transform", "@m.isofold", "@in", "-o", "@again/", "--plot", "again.png")
    assert store.read_table("again/day=1/a.parquet").equals(store.read_table("out/day=1/a.parquet"))
    assert "residual_variance" in json.loads(store.get("r.json"))
    for key in store.list_keys("", with_markers=True):
        assert b"isofold-access" not in store.get(key)
        assert b"isofold-secret" not in store.get(key)
    assert store.count_incomplete_uploads() == 0


def test_python_reads_and_writes_objects_also_after_a_fork(store, monkeypatch):
    for name in set(os.environ) - set(store.environment):
        monkeypatch.delenv(name)
    for name, value in store.environment.items():
        monkeypatch.setenv(name, value)
    store.put("in/a.parquet", create_table(300))
    isofold.embed(f"{store.url}in", f"{store.url}embedded.parquet", method="pca").save(f"{store.url}m.isofold")
    assert isofold.transform(isofold.load(f"{store.url}m.isofold"), f"{store.url}in", f"{store.url}out/") == 300
    assert store.read_table("out/a.parquet").equals(store.read_table("embedded.parquet"))
    with pytest.raises(FileNotFoundError, match="absent"):
        isofold.load(f"{store.url}absent")

    def transform_in_child():
        model = isofold.load(store.directory / "model.isofold")
        isofold.transform(model, f"{store.url}in", f"{store.url}child.parquet", n_jobs=1)

    child = multiprocessing.get_context("fork").Process(target=transform_in_child, daemon=True)
    child.start()
    child.join(TIMEOUT_SECONDS)
    assert store.read_table("child.parquet").num_rows == 300

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-secret")
    with pytest.raises(PermissionError):
        isofold.load(f"{store.url}m.isofold")


def test_listing_spans_pages_and_up_to_date_objects_cost_no_request(store):
    file_count, body = 1100, encode_parquet(create_table(2))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda index: store.put(f"in/day={index % 110}/{index}.parquet", body), range(file_count)))
    assert "2,200 rows" in store.transform("@in", "-o", "@out/")
    assert len(store.list_keys("out/")) == file_count
    assert "1,100 file(s) were already up to date" in store.transform("@in", "-o", "@out/")
    assert len(store.proxy.requests) < 30

    store.put("in/day=7/7.parquet", create_table(5).append_column("new", pa.array(range(5))))
    assert "1,099 file(s) were already up to date" in store.transform("@in", "-o", "@out/")
    assert len(store.proxy.requests) < 40
    assert store.read_table("out/day=7/7.parquet")["new"].to_pylist() == list(range(5))


def test_up_to_date_object_is_read_again_if_another_widens_its_column(store):
    for name in "abc":
        store.put(f"in/{name}.parquet", create_table(5).append_column("tag", pa.array(range(5), pa.int8())))
    store.transform("@in", "-o", "@out/")
    store.put("in/d.parquet", create_table(5).append_column("tag", pa.array(range(5), pa.int32())))
    assert " 20 rows" in store.transform("@in", "-o", "@out/")
    assert store.read_table("out/c.parquet")["tag"].type == pa.int64()


def test_only_the_needed_columns_are_downloaded(store):
    store.put("a.parquet", body := encode_parquet(create_table(4000, payload_bytes=2000), row_group_size=1000))
    store.transform("@a.parquet", "-o", "out.parquet", "--keep", "id")
    assert sum(request.response_bytes for request in store.proxy.requests) < len(body) / 20


def test_row_group_larger_than_the_download_budget_is_downloaded_once(store):
    table = create_table(120_000, payload_bytes=300)
    store.put("a.parquet", body := encode_parquet(table))
    store.transform("@a.parquet", "-o", "@out.parquet", "--memory", "96MiB")
    responses = [request.response_bytes for request in store.proxy.requests]
    assert max(responses) <= 4 << 20
    assert sum(responses) < 1.02 * len(body)
    assert store.read_table("out.parquet").equals(store.transform_locally(table))


def test_replaced_object_is_an_error_and_leaves_no_output(store):
    options = {"compression": "none", "use_dictionary": False}
    original, replacement = (encode_parquet(create_table(20_000, seed), **options) for seed in (1, 2))
    # Opening and scanning make two requests and then at least two more, and the last is a version check.
    for method, index in (("GET", 1), ("GET", 3), ("HEAD", 1)):
        store.put("a.parquet", original)
        counter = itertools.count()

        def replace_object(request, method=method, index=index, counter=counter):
            if request.method == method and request.target.endswith("/a.parquet") and next(counter) == index:
                store.put("a.parquet", replacement)

        store.proxy.select_fault = replace_object
        assert "a.parquet changed while it was being read" in store.transform("@a.parquet", "-o", "@o.csv", status=3)
        assert (store.list_keys(""), store.count_incomplete_uploads()) == (["a.parquet"], 0)


@pytest.mark.parametrize("name", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_wrong_credentials_are_an_error_that_does_not_repeat_them(store, name):
    store.put("in/a.parquet", create_table(5))
    for args in (["@in/", "-o", "o.csv"], ["@in/a.parquet", "-o", "o.csv"], ["train.parquet", "-o", "@o.csv"]):
        message = store.transform(*args, status=3, **{name: "isofold-wrong"})
        assert "403" in message
        assert "isofold-" not in message


def test_error_response_that_repeats_the_session_token_is_not_printed(store):
    store.proxy.select_fault = lambda _: Fault.REJECT
    message = store.transform("@in/", "-o", "o.csv", status=3, AWS_SESSION_TOKEN="isofold-token")
    assert "400" in message
    assert "isofold-" not in message


@pytest.mark.parametrize("fault", [Fault.UNAVAILABLE, Fault.DISCONNECT, Fault.TRUNCATE])
def test_each_request_is_retried_after_a_transient_fault(store, fault):
    tables = {"large.parquet": create_table(6000, 1, payload_bytes=2000), "small.parquet": create_table(5, 2, 1)}
    for name, table in tables.items():
        store.put(f"in/{name}", table)
    attempt_counts, lock = Counter(), threading.Lock()

    def fail_first_attempts(request):
        # The responses of other methods have no body, or one that cannot be requested again.
        if fault is Fault.TRUNCATE and request.method != "GET":
            return None
        with lock:
            attempt_counts[request.method, request.target] += 1
            return fault if attempt_counts[request.method, request.target] in (1, 3) else None

    store.proxy.select_fault = fail_first_attempts
    store.transform("@in", "-o", "@out/")
    for name, table in tables.items():
        assert store.read_table(f"out/{name}").equals(store.transform_locally(table))


@pytest.mark.parametrize("failing_request", ["partNumber=2", "GET"])
def test_failed_request_is_an_io_error_that_aborts_the_upload_and_keeps_the_old_output(store, failing_request):
    store.put("a.parquet", create_table(6000, payload_bytes=2000))
    store.put("out.parquet", b"old")

    def fail_during_upload(request):
        has_started = any("uploads" in earlier.target for earlier in store.proxy.requests)
        return Fault.REJECT if has_started and failing_request in request.method + request.target else None

    store.proxy.select_fault = fail_during_upload
    message = store.transform("@a.parquet", "-o", "@out.parquet", "--report", "report.json", status=3)
    assert "400 Bad Request" in message
    assert "damaged" not in message
    assert (store.get("out.parquet"), store.count_incomplete_uploads()) == (b"old", 0)
    assert not (store.directory / "report.json").exists()


def test_failed_commit_restores_the_local_files_of_the_run(store):
    model = (store.directory / "model.isofold").read_bytes()
    is_commit = lambda request: request.method == "POST" and "uploadId" in request.target  # noqa: E731
    store.proxy.select_fault = lambda request: Fault.REJECT if is_commit(request) else None
    store.run("embed", "train.parquet", "-o", "@out.parquet", "--save-model", "model.isofold", status=3)
    assert (store.directory / "model.isofold").read_bytes() == model
    assert (store.list_keys(""), store.count_incomplete_uploads()) == ([], 0)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_kill_during_an_upload_leaves_no_partial_object_and_the_next_run_resumes(store, signal_number):
    store.put("in/a.parquet", create_table(5, 1, payload_bytes=1))
    store.put("in/b.parquet", table := create_table(6000, 2, payload_bytes=2000))
    is_uploading, has_marker, has_exited = threading.Event(), threading.Event(), threading.Event()

    def hold_second_part(request):
        if request.method == "PUT" and "/.isofold/a.parquet" in request.target:
            has_marker.set()
        if "partNumber=2" in request.target and not has_exited.is_set():
            is_uploading.set()
            has_exited.wait(TIMEOUT_SECONDS)
            return Fault.DISCONNECT
        return None

    store.proxy.select_fault = hold_second_part
    with store.start("transform", "model.isofold", "@in", "-o", "@out/") as process:
        assert is_uploading.wait(TIMEOUT_SECONDS)
        assert has_marker.wait(TIMEOUT_SECONDS)
        while not store.list_keys("out/.isofold/a.parquet"):
            assert process.poll() is None
        process.send_signal(signal_number)
        assert process.wait(TIMEOUT_SECONDS) == -signal_number
    has_exited.set()
    assert store.list_keys("out/") == ["a.parquet"]
    assert store.count_incomplete_uploads() == (signal_number == signal.SIGKILL)
    assert "1 file(s) were already up to date" in store.transform("@in", "-o", "@out/")
    assert store.read_table("out/b.parquet").equals(store.transform_locally(table))


@pytest.mark.parametrize("output", ["@out/", "@out.parquet"])
def test_drift_gate_leaves_no_object(store, output):
    store.run("embed", "train.parquet", "-o", "train.csv", "--save-model", "model.isofold")
    store.put("in/a.parquet", create_table(100, 1))
    store.put("in/b.parquet", create_table(100, 2).set_column(1, "x", pa.array([1e3] * 100)))
    store.transform("@in", "-o", output, "--max-drift", "0.2", "--report", "@out.json", status=1)
    assert (store.list_keys("out", with_markers=True), store.count_incomplete_uploads()) == ([], 0)
    store.transform("@in", "-o", output, "--max-drift", "0.9")
    assert store.list_keys("out")


def test_compacted_prefix_needs_prune_which_keeps_foreign_objects(store):
    for key in ("day=1/a", "day=1/b", "day=1/c", "day=2/d"):
        store.put(f"in/{key}.parquet", create_table(5))
    store.transform("@in", "-o", "@out/")
    for name in "abc":
        store.delete(f"in/day=1/{name}.parquet")
    store.put("in/day=1/abc.parquet", create_table(15))
    store.put("out/day=1/c.parquet", b"replaced")
    assert "--prune" in store.transform("@in", "-o", "@out/", status=2)
    store.transform("@in/day=1", "-o", "@out/", "--prune")
    assert store.list_keys("out/") == ["day=1/abc.parquet", "day=1/c.parquet", "day=2/d.parquet"]


def test_outputs_among_the_inputs_unknown_objects_and_other_tables_are_rejected(store):
    store.put("in/a.parquet", create_table(5))
    assert "is an input" in store.transform("@in", "-o", "@in/a.parquet", status=2)
    assert "next run would read it" in store.transform("@in/*.parquet", "-o", "@in/b.parquet", status=2)
    assert "no data files" in store.transform("@i", "-o", "o.csv", status=3)
    store.put("in/b.dat", b"1,2")
    assert "b.dat" in store.transform("@in", "-o", "o.csv", status=1)
    for name, keys in {"Hudi": [".hoodie/a"], "Iceberg": ["metadata/1.metadata.json", "metadata/a.avro"]}.items():
        for key in [*keys, "day=1/a.parquet"]:
            store.put(f"{name}/t/{key}", create_table(5))
        for path in ("", "t", "t/day=1", "*/*/*.parquet", "t/day=1/a.parquet"):
            assert f"{name} tables are not supported" in store.transform(f"@{name}/{path}", "-o", "o.csv", status=1)


def test_delta_table_gives_the_rows_of_its_local_copy(store):
    path = store.directory / "a table 100%"
    for seed in range(4):
        table = create_table(20, seed).append_column("site", pa.array(["a b", "50%/x"] * 10))
        write_deltalake(store.directory / "table", table, mode="append", partition_by=["site"])
        if seed == 2:
            DeltaTable(store.directory / "table").create_checkpoint()
    DeltaTable(store.directory / "table").delete("id < 10")
    (store.directory / "table").rename(path)
    store.put_directory(path.name)
    store.transform(path.name, "-o", "expected.parquet")
    assert " 70 rows" in store.transform(f"@{path.name}", "-o", "@actual.parquet")
    assert store.get("actual.parquet") == (store.directory / "expected.parquet").read_bytes()
    store.transform(f"@{path.name}", "-o", "@out/")
    assert "8 file(s) were already up to date" in store.transform(f"@{path.name}", "-o", "@out/")
    assert "give its root" in store.transform(f"@{path.name}/*/*.parquet", "-o", "o.csv", status=1)


def test_inspect_detects_a_model_object_with_any_name(store):
    store.put("in/a.parquet", create_table(300))
    store.run("embed", "@in", "-o", "@out.parquet", "--method", "pca", "--save-model", "@model.bin")
    assert "do not apply to a model" in store.run("inspect", "@model.bin", "--exclude", "x", status=2)
    store.run("inspect", "@model.bin")
    store.run("inspect", "@in/a.parquet")
