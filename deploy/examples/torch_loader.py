"""One epoch over the rows of a dataset in many files: torch_loader.py DATASET FILE..."""

import sys
from typing import Any

import h5cclient
from torch.utils.data import DataLoader


class Rows:
    """It is made once, in the main process. Workers need no set-up, whether forked or spawned."""

    def __init__(self, name: str, paths: list[str]) -> None:
        datasets = [h5cclient.File(path)[name] for path in paths]
        self.rows = [(dataset, row) for dataset in datasets for row in range(len(dataset))]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        dataset, row = self.rows[index]
        return dataset.astype("float32")[row]


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    rows: Any = Rows(sys.argv[1], sys.argv[2:])
    total = 0.0
    for batch in DataLoader(rows, batch_size=32, shuffle=True, num_workers=2):
        total += batch.double().mean().item() * len(batch)
    print(f"{len(rows)} rows, mean {total / len(rows):.6g}")


if __name__ == "__main__":
    main()
