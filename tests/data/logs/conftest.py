import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def logged():
    """Makes a frame of logged decisions: a hat pays in France, and a bag elsewhere."""

    def logged(rows=1500, seed=0, pays=0.9):
        random = np.random.default_rng(seed)
        country = random.choice(["FR", "US"], rows)
        played = random.choice(3, rows, p=[0.5, 0.3, 0.2])
        return pd.DataFrame(
            {
                "country": country,
                "noise": random.normal(size=rows),
                "action": np.array(["bag", "hat", "shoe"])[played],
                "reward": 1.0 * ((played == (country == "FR")) & (random.random(rows) < pays)),
                "probability": np.array([0.5, 0.3, 0.2])[played],
            }
        )

    return logged
