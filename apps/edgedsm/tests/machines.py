"""Machine files for the tests of virtual time, so that none depends on a measurement."""

COSTS = {
    "send_call": 2e-6,
    "send_frame": 2e-6,
    "send_byte": 1e-10,
    "send_wake": 1e-6,
    "receive_call": 0,
    "receive_frame": 1e-7,
    "receive_byte": 0,
    "wake_idle": 1e-5,
    "wake_busy": 2e-5,
    "preemption": 1e-5,
    "system_call": 1e-6,
    "timer_call": 1e-6,
    "latency": 1e-6,
}


def machine_text(**changes):
    """The first cost is on line 3."""
    lines = [f"{name} = {cost}" for name, cost in (COSTS | changes).items() if cost is not None]
    return "\n".join(["format = 1", "[seconds]", *lines, ""])
