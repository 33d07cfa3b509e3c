"""Renders the chat templates that TRL collects, and the sources given, with Jinja2 set up as transformers does."""

import importlib.util
import json
import re
import sys
from datetime import datetime
from pathlib import Path

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment


def refuse(message):
    raise TemplateError(message)


def tojson(value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
    return json.dumps(value, ensure_ascii=False, indent=indent, separators=separators, sort_keys=sort_keys)


jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"])
jinja.filters["tojson"] = tojson
jinja.globals.update(raise_exception=refuse, strftime_now=lambda form: datetime.now().strftime(form))

asked = json.load(sys.stdin)
folder = Path(importlib.util.find_spec("trl").origin).parent / "chat_templates"
sources = {source: source for source in asked["sources"]}
for pattern in asked["patterns"]:
    sources |= {path.name: path.read_text() for path in folder.glob(pattern) if "training" not in path.name}

results = []
for name, source in sources.items():
    plain = re.sub(r"(\{%-? *end)generation", r"\1if", re.sub(r"(\{%-? *)generation", r"\1if true", source))
    template, texts = jinja.from_string(plain), []
    for variables in asked["variables"]:
        try:
            texts.append(template.render(variables))
        except Exception:
            texts.append(None)
    results.append({"name": name, "source": source, "texts": texts})
json.dump(results, sys.stdout)
