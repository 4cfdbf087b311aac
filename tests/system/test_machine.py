import pytest

from cbam_cli.system import machine


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000", "job/memory.max": "4096"},
        ),
        (
            "3:cpu,cpuacct:/job\n2:memory:/job",
            {
                "cpu/job/cpu.cfs_quota_us": "90000",
                "cpu/job/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "4096",
            },
        ),
    ],
)
def test_control_group_limits_count(cbam, monkeypatch, membership, files):
    for name, content in files.items():
        cbam.write(name, content)
    monkeypatch.setattr(machine, "CGROUPS", cbam.folder)
    monkeypatch.setattr(machine, "MEMBERSHIP", cbam.write("cgroup", membership))
    assert (machine.usable_cores(), machine.usable_memory()) == (1, 4096)
