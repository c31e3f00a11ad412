"""The vector environment, as Stable-Baselines3 takes one."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from osasim.envs.episodes import Info, of_lane
from osasim.envs.single_user import for_one_user
from osasim.scenario.loading import Source


class SpectrumAccessVecEnv(VecEnv):
    """Unlike Gymnasium's, it starts new episodes in the very step that ends them."""

    render_mode = None

    def __init__(self, num_envs: int, scenario: Source = "quickstart", **options: Any) -> None:
        self.episodes = for_one_user(scenario, num_envs, **options)
        super().__init__(num_envs, self.episodes.observation_space(), self.episodes.action_space())

    def reset(self) -> Any:
        seed = self._seeds[0]
        self._reset_seeds()
        return self.episodes.reset(seed)

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, Any, Any, list[Info]]:
        observations, rewards, info = self.episodes.step(self._actions)
        if over := self.episodes.over:
            info |= {"terminal_observation": observations, "TimeLimit.truncated": [True] * self.num_envs}
            observations = self.episodes.reset(None)
        infos = [of_lane(info, lane) for lane in range(self.num_envs)]
        return observations, rewards.astype(np.float32), np.full(self.num_envs, over), infos

    def close(self) -> None:
        pass

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **keywords: Any) -> list[Any]:
        raise AttributeError(f"the copies are lanes of one engine, and have no {method_name} of their own")

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
