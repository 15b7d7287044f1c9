import subprocess
import sys

from tagwright.server.app import openapi_document

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_error_and_no_reply_outside_the_schema(server, tmp_path):
    # Or else nearly every request would stop at an unknown model.
    (tmp_path / "schemathesis.toml").write_text(
        '[parameters]\n"path.project_id" = "cooking"\n"query.model" = "cooking"\n'
    )
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}openapi.json"]
    command += ["--checks", CHECKS, "--seed", "1", "--max-examples", "25", "--phases", "examples,fuzzing"]
    command += ["--header", f"Authorization: Bearer {server.token}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 14" in done.stdout


def test_the_reference_lists_every_route_and_schema(client):
    api, page = client.get("/openapi.json").json(), client.get("/docs").text
    assert all(f"<code>{path}</code>" in page for path in api["paths"])
    assert all(f'id="{name}"' in page for name in api["components"]["schemas"])
    assert "://" not in page


def test_every_route_parameter_schema_and_field_is_described(client):
    api = openapi_document()
    assert api == client.get("/openapi.json").json()
    operations = [operation for path in api["paths"].values() for operation in path.values()]
    parameters = [parameter for operation in operations for parameter in operation.get("parameters", [])]
    schemas = list(api["components"]["schemas"].values())
    fields = [field for schema in schemas for field in schema["properties"].values()]
    assert [part for part in (*operations, *parameters, *schemas, *fields) if "description" not in part] == []
