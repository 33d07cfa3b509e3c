"""Drives a daemon that serves "m", where y = x + x, with other people's clients."""

import json
import sys
import unittest
import urllib.error
import urllib.request
from pathlib import Path

import httpx2
import jsonschema
import numpy as np
import openai
import openapi_spec_validator
import tritonclient.http as triton
import yaml
from prometheus_client.parser import text_string_to_metric_families

address, token, socket, spec_file = sys.argv[1:]
auth = {"Authorization": f"Bearer {token}"}
x = np.array([[1, 3, 2], [0.5, -1, 0]], np.float32)


def fetch(path, body=None):
    request = urllib.request.Request(f"http://{address}{path}", body, auth)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


class Triton(unittest.TestCase):
    def setUp(self):
        self.client = triton.InferenceServerClient(address, concurrency=4)
        self.addCleanup(self.client.close)

    def inputs(self, binary=True):
        return [triton.InferInput("x", list(x.shape), "FP32").set_data_from_numpy(x, binary)]

    def test_health_and_metadata(self):
        c = self.client
        assert c.is_server_live(auth) and c.is_server_ready(auth) and c.is_model_ready("m", "1", auth)
        assert not c.is_model_ready("m", "2", auth) and not c.is_server_live()
        assert "binary_tensor_data" in c.get_server_metadata(auth)["extensions"]
        assert c.get_model_metadata("m", headers=auth)["inputs"] == [
            {"name": "x", "datatype": "FP32", "shape": [-1, 3]}
        ]
        assert c.get_model_config("m", "1", auth)["input"] == [{"name": "x", "data_type": "TYPE_FP32", "dims": [-1, 3]}]
        assert c.get_model_repository_index(auth) == [{"name": "m", "version": "1", "state": "READY"}]

    def test_every_encoding(self):
        for binary_in in True, False:
            for outputs in None, [triton.InferRequestedOutput("y", False)], [triton.InferRequestedOutput("y")]:
                for coding in None, "gzip", "deflate":
                    result = self.client.infer(
                        "m",
                        self.inputs(binary_in),
                        outputs=outputs,
                        request_id="7",
                        headers=dict(auth),
                        request_compression_algorithm=coding,
                        response_compression_algorithm=coding,
                    )
                    np.testing.assert_array_equal(result.as_numpy("y"), x + x)
                    assert result.get_response()["id"] == "7"

    def test_several_at_once(self):
        for pending in [self.client.async_infer("m", self.inputs(), "1", headers=dict(auth)) for _ in range(8)]:
            np.testing.assert_array_equal(pending.get_result().as_numpy("y"), x + x)

    def test_classes(self):
        result = self.client.infer(
            "m", self.inputs(), outputs=[triton.InferRequestedOutput("y", class_count=2)], headers=dict(auth)
        )
        assert result.as_numpy("y").tolist() == [[b"6:1", b"4:2"], [b"1:0", b"0:2"]]

    def test_errors(self):
        with self.assertRaisesRegex(triton.InferenceServerException, "404.*serves m"):
            self.client.infer("cats", self.inputs(), headers=dict(auth))


class OpenAI(unittest.TestCase):
    def test_models_on_the_port_and_the_socket(self):
        on_socket = httpx2.Client(transport=httpx2.HTTPTransport(uds=socket))
        for client in (
            openai.OpenAI(base_url=f"http://{address}/v1", api_key=token),
            openai.OpenAI(base_url="http://edged/v1", api_key="unused", http_client=on_socket),
        ):
            with client:
                assert [m.id for m in client.models.list()] == ["m"]
                assert client.models.retrieve("m").owned_by == "edged"
                with self.assertRaises(openai.NotFoundError) as caught:
                    client.models.retrieve("cats")
                assert caught.exception.code == "model_not_found"

    def test_a_wrong_key(self):
        client = openai.OpenAI(base_url=f"http://{address}/v1", api_key="wrong")
        with client, self.assertRaises(openai.AuthenticationError):
            client.models.list()


class Descriptions(unittest.TestCase):
    def test_prometheus_reads_the_metrics(self):
        fetch("/v2/models/m/infer", b'{"inputs": [{"datatype": "FP32", "shape": [1, 3], "data": [1, 2, 3]}]}')
        families = {f.name: f for f in text_string_to_metric_families(fetch("/metrics")[1])}
        assert families["edged_request_duration_seconds"].type == "histogram"
        assert families["edged_model_requests"].samples[0].value >= 1
        assert families["edged_model_info"].samples[0].labels["backend"] == "cpu"

    def test_answers_fit_the_openapi_file(self):
        spec = yaml.safe_load(Path(spec_file).read_text())
        openapi_spec_validator.validate(spec)
        request = b'{"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 3], "data": [1, 2, 3]}]}'
        checked = set()
        for path, item in spec["paths"].items():
            operation = item.get("get") or item.get("post")
            if operation is None or path in ("/v1/events", "/metrics"):
                continue
            for name in "m", "cats":
                code, text = fetch(path.format(name=name, version="1"), None if "get" in item else request)
                response = operation["responses"].get(str(code), operation["responses"].get("default"))
                if "$ref" in response:
                    response = spec["components"]["responses"][response["$ref"].split("/")[-1]]
                schema = response["content"]["application/json"]["schema"]
                jsonschema.validate(json.loads(text), {**schema, "components": spec["components"]})
                checked.add(code)
        assert {200, 400, 404} <= checked, checked


unittest.main(argv=sys.argv[:1])
