"""What a raylet does with the bundles that it is asked to reserve, GPU by GPU."""


def reserve(devices, shares):
    """Returns what is left of each device, or None if it refuses. Amounts are in hundredths."""
    devices = list(devices)
    for amount in shares:
        for part in [100] * (amount // 100) + [amount % 100]:
            with_room = [left for left in devices if left >= part]
            if part and not with_room:
                return None
            if part:
                devices[devices.index(min(with_room))] -= part
    return devices
