from pathlib import Path

import yaml

from gcs import __version__
from gcs.base.quantities import parse_size
from gcs.releases.profiles import NEWEST_VERSION
from gcs.settings.loading import load_settings
from gcs.settings.ray_config import load_ray_config

EXAMPLE = Path(__file__).resolve().parents[2] / "deploy/kuberay.yaml"


def test_the_example_suits_this_release_and_keeps_the_store_on_its_claim():
    claim, cluster = yaml.safe_load_all(EXAMPLE.read_text())
    pod = cluster["spec"]["headGroupSpec"]["template"]["spec"]
    [head], [volume] = pod["containers"], pod["volumes"]
    [mount] = head["volumeMounts"]
    environment = {each["name"]: each["value"] for each in head["env"]}
    ray = load_ray_config("", environment)

    assert cluster["spec"]["rayVersion"] == NEWEST_VERSION
    assert head["image"].endswith(f":{__version__}")
    assert (ray.gcs_storage, ray.gcs_storage_path) == ("rocksdb", mount["mountPath"])
    assert mount["name"] == volume["name"]
    assert volume["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]
    limit = parse_size(head["resources"]["limits"]["memory"])
    assert load_settings(environment).memory_budget < limit / 2
