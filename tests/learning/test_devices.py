"""The choice of a device. A CPU stands in for the GPU."""

import pytest
import torch

from primitivepose.geometry.errors import UserError
from primitivepose.learning import devices
from primitivepose.learning.process_group import join_process_group

CPU = torch.device("cpu")
NO_KERNELS = "CUDA error: no kernel image is available for execution on the device"


def raising(error):
    def fail(answer):
        raise error

    return fail


FAULTS = [
    (raising(RuntimeError(f"{NO_KERNELS}\nFor debugging consider ...")), f"fails ({NO_KERNELS})"),
    (raising(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 MiB")), "runs out of memory"),
    (torch.zeros_like, "gives other results than the CPU"),
    (lambda answer: answer * torch.nan, "gives other results than the CPU"),
]


@pytest.fixture
def gpu(monkeypatch):
    """Two GPUs, of which only the second has bfloat16. Each function in the list changes one answer."""
    effects, network = [], devices._tiny_network

    def on_the_cpu(device, dtype):
        answer = network(CPU, dtype)
        return answer if device == CPU else effects.pop()(answer)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda at: (8, 6) if at.index else (7, 5))
    monkeypatch.setattr(devices, "_tiny_network", on_the_cpu)
    for cached in (devices._default_device, devices.device_fault):
        cached.cache_clear()
    yield effects
    for cached in (devices._default_device, devices.device_fault):
        cached.cache_clear()


@pytest.mark.parametrize("name", [None, "cuda:1"])
def test_a_sound_gpu_is_checked_once_and_used(gpu, caplog, name):
    gpu.append(torch.clone)
    state = torch.get_rng_state()
    assert devices.choose_device(name) == devices.choose_device(name) == torch.device(name or "cuda")
    assert not gpu
    assert not caplog.messages
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(("effect", "fault"), FAULTS)
def test_a_faulty_gpu_gives_way_to_the_cpu_unless_it_is_named(gpu, caplog, effect, fault):
    gpu.append(effect)
    assert devices.choose_device(None) == devices.choose_device(None) == CPU
    assert caplog.messages == [f"The GPU {fault}, so the CPU is used."]
    with pytest.raises(UserError) as refusal:
        devices.choose_device("cuda")
    assert str(refusal.value) == f'the device cuda {fault}; use another, or `device="cpu"`'


def test_the_chosen_gpu_is_asked_about_bfloat16(gpu):
    assert devices.fastest_dtype(torch.device("cuda:0")) == torch.float32
    assert devices.fastest_dtype(torch.device("cuda:1")) == torch.bfloat16


def test_under_torchrun_a_process_checks_only_its_own_gpu_and_never_takes_the_cpu(gpu, monkeypatch):
    for name, value in {"RANK": "1", "LOCAL_RANK": "1", "WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(name, value)
    gpu.append(torch.zeros_like)
    with pytest.raises(UserError, match="the device cuda:1 gives other results"), join_process_group(None):
        pass
