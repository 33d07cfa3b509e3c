"""Drives a daemon that serves stories260K as "m", with the openai package."""

import json
import math
import sys
import unittest
from pathlib import Path
from typing import Literal

import httpx2
import jsonschema
import openai
import pydantic
import yaml

socket, spec_file = sys.argv[1:]
client = openai.OpenAI(
    base_url="http://edged/v1", api_key="none", http_client=httpx2.Client(transport=httpx2.HTTPTransport(uds=socket))
)
ask = {"model": "m", "messages": [{"role": "user", "content": "Tell me a story."}], "temperature": 0}


class Pet(pydantic.BaseModel):
    name: str = pydantic.Field(max_length=8)
    kind: Literal["cat", "dog"]
    age: int = pydantic.Field(ge=1, le=20)


class Home(pydantic.BaseModel):
    pets: list[Pet] = pydantic.Field(min_length=1, max_length=2)
    garden: bool | None


class Chat(unittest.TestCase):
    def test_a_stream_is_the_whole_answer(self):
        raw = client.chat.completions.with_raw_response.create(**ask, max_tokens=20)
        whole = raw.parse()
        assert raw.headers["Edged-Variant"] == "a" and whole.choices[0].finish_reason == "length"
        schemas = yaml.safe_load(Path(spec_file).read_text())["components"]["schemas"]
        jsonschema.validate(json.loads(raw.text), schemas["TextAnswer"])

        options = {"include_usage": True}
        *chunks, last = client.chat.completions.create(**ask, max_tokens=20, stream=True, stream_options=options)
        assert "".join(c.choices[0].delta.content or "" for c in chunks) == whole.choices[0].message.content != ""
        assert chunks[0].choices[0].delta.role == "assistant" and chunks[-1].choices[0].finish_reason == "length"
        assert last.usage.completion_tokens == 20
        assert last.usage.prompt_tokens_details.cached_tokens == last.usage.prompt_tokens - 1

    def test_a_tool_is_called_and_answered(self):
        call_pet = {
            "tools": [openai.pydantic_function_tool(Pet)],
            "tool_choice": "required",
            "parallel_tool_calls": False,
        }
        with client.chat.completions.stream(**ask, **call_pet) as stream:
            choice = stream.get_final_completion().choices[0]
        (call,) = choice.message.tool_calls
        assert choice.finish_reason == "tool_calls" and isinstance(call.function.parsed_arguments, Pet)

        message = client.chat.completions.create(**ask, **call_pet).choices[0].message
        assert message.content is None and message.tool_calls[0].function.arguments == call.function.arguments
        turns = [
            *ask["messages"],
            message,
            {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Fed."},
        ]
        assert (
            client.chat.completions.create(model="m", messages=turns, max_tokens=8, seed=1).choices[0].message.content
        )

    def test_json_satisfies_its_schema(self):
        for seed in range(3):
            answer = client.chat.completions.parse(**ask | {"temperature": 1}, seed=seed, response_format=Home)
            jsonschema.validate(json.loads(answer.choices[0].message.content), Home.model_json_schema())

    def test_thoughts_come_apart_from_the_answer(self):
        turns = [*ask["messages"], {"role": "assistant", "content": "<think>Once upon a time"}]
        continued = {"continue_final_message": True}
        thinking = ask | {"messages": turns, "max_tokens": 8, "stop": " ", "extra_body": continued}
        message = client.chat.completions.create(**thinking).choices[0].message
        assert message.content == "" and message.reasoning_content.count(" ") > 2
        chunks = client.chat.completions.create(**thinking, stream=True)
        streamed = "".join(getattr(c.choices[0].delta, "reasoning_content", "") for c in chunks)
        assert streamed == message.reasoning_content

    def test_other_servers_fields_are_honoured_or_refused(self):
        def answer(**fields):
            return client.chat.completions.create(**ask, extra_body=fields).choices[0].message.content

        assert answer(guided_choice=["red", "green"]) in ("red", "green")
        assert json.loads(answer(json_schema={"enum": [[1], [2]]})) in ([1], [2])
        for name, value in {"grammar": "root ::= 'a'", "reasoning_effort": "high"}.items():
            with self.assertRaisesRegex(openai.BadRequestError, name):
                answer(**{name: value})

    def test_seeds(self):
        def tell(seed, **settings):
            return client.completions.create(model="m", prompt="One day", seed=seed, **settings).choices[0].text

        assert tell(1) == tell(1) != tell(2) and tell(1, top_p=0.95) == tell(1, top_p=0.95) != tell(2, top_p=0.95)

    def test_completions_with_stops_and_odds(self):
        once = {"model": "m", "prompt": "Once upon a time", "temperature": 0}
        choice = client.completions.create(**once, stop=" girl", logprobs=2, echo=False).choices[0]
        assert (choice.text, choice.finish_reason) == (", there was a little", "stop")
        assert choice.logprobs.tokens[:2] == [",", " there"] and choice.logprobs.text_offset[:2] == [16, 17]
        streamed = client.completions.create(**once, max_tokens=2, echo=True, stream=True)
        assert "".join(c.choices[0].text for c in streamed) == "Once upon a time, there"

        answer = client.chat.completions.create(**ask, max_tokens=3, logprobs=True, top_logprobs=20)
        for odds in answer.choices[0].logprobs.content:
            assert odds.logprob == odds.top_logprobs[0].logprob and bytes(odds.bytes).decode() == odds.token
            assert 0.5 < sum(math.exp(top.logprob) for top in odds.top_logprobs) < 1.0001

    def test_too_long_a_prompt(self):
        with self.assertRaises(openai.BadRequestError) as refusal:
            client.completions.create(model="m", prompt="a " * 3000, stream=True)
        assert refusal.exception.code == "context_length_exceeded" and "3002 tokens" in refusal.exception.message


unittest.main(argv=sys.argv[:1])
