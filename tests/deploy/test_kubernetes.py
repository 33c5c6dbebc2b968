"""The manifests, checked without a cluster."""

from pathlib import Path

import pytest
import yaml
from kubernetes_validate import ValidationError, validate

from tests.support.service import UPPERHAND, Service

FILE = Path(__file__).parents[2] / "deploy" / "kubernetes.yml"


def manifests():
    return {each["kind"]: each for each in yaml.safe_load_all(FILE.read_text())}


@pytest.mark.parametrize("version", ["1.28", "1.37"])
def test_the_manifests_fit_the_schema_and_a_mistyped_field_does_not(version):
    found = manifests()
    assert [validate(each, version, strict=True) for each in found.values()] == [version] * 3
    found["Deployment"]["spec"]["replica"] = 2
    with pytest.raises(ValidationError):
        validate(found["Deployment"], version, strict=True)


def test_the_pods_command_passes_its_probes_and_is_what_the_service_selects(redis_url):
    found = manifests()
    pod = found["Deployment"]["spec"]["template"]
    assert found["Service"]["spec"]["selector"] == pod["metadata"]["labels"]
    (container,) = pod["spec"]["containers"]
    here = {str(container["ports"][0]["containerPort"]): "{port}", "0.0.0.0": "127.0.0.1"}
    command = [*UPPERHAND, *(here.get(word, word) for word in container["command"][1:])]
    with Service(redis_url, command=command) as service:
        for probe in ("readinessProbe", "livenessProbe"):
            assert service.send("GET", container[probe]["httpGet"]["path"], key=None).status == 200
        assert not service.data_dir.exists()  # its root file system is read-only
