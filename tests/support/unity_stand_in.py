"""Plays Unity's side of ML-Agents' protocol, with flight and little else. It is no Unity build.

STAND_IN_RECORD names a file for all that it is told. STAND_IN_FAULT is a fault and its step.
"""

import io
import json
import math
import os
import struct
import sys
import time
import uuid
from pathlib import Path

from PIL import Image

BEHAVIOUR = "Agent?team=0"
EPISODE = 60  # steps
PARAMETERS = uuid.UUID("534c891e-810f-11ea-a9d0-822485860400")
STATISTICS = uuid.UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520")
ENGINE = uuid.UUID("e951342c-4f7e-11ea-b238-784f4387d1f7")
OPERATOR = uuid.UUID("621f0a70-4f87-11ea-a6b3-784f4387d1f7")
NAMES = (
    *("Crash Count", "Extinguishing Trees", "Extinguishing Trees Reward", "Fire Out"),
    *("Fire too Close to City", "Preparing Trees", "Preparing Trees Reward"),
    *("Water Drop", "Water Pickup"),
)
# Those of HIVEX's build of September 2024.
KEYS = (
    *("arena_count", "communication", "task", "difficulty", "training", "human_intervention"),
    *("time_scale", "agent_count", "reward_scale", "ext_fire_reward", "prep_tree_reward"),
    *("water_pickup_reward", "fire_out_reward", "crash_reward", "fire_close_to_city_reward"),
)


def install(folder, keys=KEYS):
    """As an unzipped build. Its script is only the keys, stored as C# stores its strings."""
    folder.mkdir(parents=True)
    program = folder / "Hivex.x86_64"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{__file__}" "$@"\n')
    program.chmod(0o755)
    if keys:
        (scripts := folder / "Hivex_Data/Managed").mkdir(parents=True)
        strings = (bytes([2 * len(key) + 1]) + key.encode("utf-16-le") + b"\0" for key in keys)
        (scripts / "Assembly-CSharp.dll").write_bytes(b"MZ\0" + b"".join(strings))
    return program


def text(words):
    return struct.pack("<i", len(words)) + words.encode()


def frame(channel, payload):
    return channel.bytes_le + struct.pack("<i", len(payload)) + payload


def frames(data):
    while data:
        (size,) = struct.unpack_from("<i", data, 16)
        yield uuid.UUID(bytes_le=data[:16]), data[20 : 20 + size]
        data = data[20 + size :]


def record(**told):
    if path := os.environ.get("STAND_IN_RECORD"):
        with Path(path).open("a") as file:
            print(json.dumps(told), file=file)


class Plane:
    """In odd episodes, plane 2 starts beside the boundary and crashes."""

    def __init__(self, episode, number):
        self.id, self.number = 10 * (episode // 2) + number, number  # some ids come again
        self.x = 740.0 if episode % 2 and number == 2 else 100.0 * number
        self.y, self.heading, self.tank, self.reward, self.moved = 0.0, 0.0, True, 0.0, False
        self.counts = dict.fromkeys(NAMES, 0.0)

    def fly(self, steer, drop):
        self.reward = 0.0
        if self.x < 750:
            self.heading += math.radians(5) * steer
            self.x = self.x + 5 * math.cos(self.heading)
            self.y = self.y + 5 * math.sin(self.heading)
            self.moved, self.reward = True, -100.0 if self.x >= 750 else 0.25
            self.counts["Crash Count"] += self.x >= 750
            if drop and self.tank:
                self.tank = False
                self.counts["Water Drop"] += 1
                self.counts["Extinguishing Trees"] += 7

    def report(self, infos, clock, done=False, interrupted=False):
        info = infos.add(id=self.id, reward=self.reward, done=done, max_step_reached=interrupted)
        info.action_mask.extend([False, not self.tank or clock == 5])
        png = io.BytesIO()
        Image.new("RGB", (42, 42), (self.number, clock, 200)).save(png, "png")
        info.observations.add(shape=[42, 42, 3], compression_type=1, compressed_data=png.getvalue())
        heading = [math.cos(self.heading), math.sin(self.heading)] if self.moved else [0, 0]
        fire = [-0.5, 0.5, 1] if self.number == 0 and clock >= 10 else [0, 0, 0]
        vector = [self.x / 750, self.y / 750, *heading, self.tank, *fire]
        size = 7 if os.environ.get("STAND_IN_FAULT", "").startswith("other") else 8
        info.observations.add(shape=[size]).float_data.data.extend(vector[:size])


def main():
    from guiderail.studies.wildfire.learning.unity import messages

    messages.install()
    import grpc
    from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
    from mlagents_envs.communicator_objects.unity_to_external_pb2_grpc import (
        UnityToExternalProtoStub,
    )

    port = sys.argv[sys.argv.index("--mlagents-port") + 1]
    channel = grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])
    exchange = UnityToExternalProtoStub(channel).Exchange
    fault, _, fault_at = os.environ.get("STAND_IN_FAULT", "none 0").partition(" ")
    sent = 0

    def blank():
        return UnityMessageProto(header={"status": 200})

    def send(message):
        nonlocal sent
        if sent == int(fault_at) and fault in ("die", "hang"):
            print("out of paraffin", flush=True)
            time.sleep(600 * (fault == "hang"))
            sys.exit(3)
        sent += 1
        reply = exchange(message)
        if reply.header.status != 200:
            record(quit=True)
            sys.exit(0)
        return reply.unity_input

    hello = blank()
    hello.unity_output.rl_initialization_output.communication_version = "1.5.0"
    hello.unity_output.rl_initialization_output.capabilities.baseRLCapabilities = True
    seed = send(hello).rl_initialization_input.seed
    told, engine = {}, []
    for name, payload in frames(send(blank()).rl_input.side_channel):
        if name == PARAMETERS:
            told[payload[4:-8].decode()] = struct.unpack("<f", payload[-4:])[0]
        elif name == ENGINE:
            engine.append(struct.unpack("<if", payload))
    record(arguments=sys.argv[1:], seed=seed, parameters=told, engine=engine, pid=os.getpid())

    message = blank()
    brain = message.unity_output.rl_initialization_output.brain_parameters.add(brain_name=BEHAVIOUR)
    brain.action_spec.num_continuous_actions = brain.action_spec.num_discrete_actions = 1
    brain.action_spec.discrete_branch_sizes.append(2)
    count = int(told["agent_count"])
    last = [dict.fromkeys(NAMES, 99.0)] * count  # the first set of statistics is of no episode
    for episode in range(10**9):
        planes = [Plane(episode, number) for number in range(count)]
        message.unity_output.rl_output.side_channel = b"".join(
            frame(
                STATISTICS, text(f"AerialWildfireSuppression/{name}") + struct.pack("<fi", value, 0)
            )
            for counts in last
            for name, value in counts.items()
        )
        for clock in range(EPISODE):
            output = message.unity_output.rl_output
            listed = planes[clock % count :] + planes[: clock % count]  # in no fixed order
            for plane in listed:
                plane.report(output.agentInfos[BEHAVIOUR].value, clock)
            if told["human_intervention"] and (episode, clock) == (0, 3):
                output.side_channel += frame(OPERATOR, text("agent 1 go to top left"))
            actions = send(message).rl_input.agent_actions[BEHAVIOUR].value
            flown = {}
            for plane, action in zip(listed, actions, strict=True):
                flown[plane.number] = action.continuous_actions[0], action.discrete_actions[0]
                plane.fly(*flown[plane.number])
            record(episode=episode, clock=clock, actions=[flown[n] for n in range(count)])
            message = blank()
        for plane in planes:
            infos = message.unity_output.rl_output.agentInfos[BEHAVIOUR].value
            plane.report(infos, EPISODE, done=True, interrupted=episode % 2 == 0)
        if episode % 3 == 2:  # otherwise the next episode's first decisions come with the last step
            send(message)
            message = blank()
        last = [plane.counts for plane in planes]


if __name__ == "__main__":
    main()
