"""Building exported C as its users would: for this machine, and for a Cortex-M4 under qemu."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import torchfuzzy as fz

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
CORTEX_M4 = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-Os"]

needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
needs_arm = pytest.mark.skipif(
    not (shutil.which("arm-none-eabi-gcc") and shutil.which("qemu-system-arm")),
    reason="needs gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm",
)

FIRMWARE = """
#include <stdio.h>
#include "fan.h"

static const float rows[][FAN_INPUTS] = {%s};

extern void _start(void);

static void reset(void)
{
    *(volatile unsigned *)0xE000ED88 |= 0xFu << 20; /* Switch the floating-point unit on. */
    _start();
}

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {(void *)0x20010000, (void *)reset};

int main(void)
{
    for (unsigned row = 0; row < sizeof rows / sizeof *rows; row++) {
        float outputs[FAN_OUTPUTS];
        fan(rows[row], outputs);
        printf("%%.9g\\n", (double)outputs[0]);
    }
    return 0;
}
"""


def run(folder: Path, *command: str) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, check=False)
    assert not done.returncode, done.stderr
    return done.stdout


def in_c(model, x, folder: Path, name="fan", optimisation="-O1"):
    """The outputs for ``x`` of the saved file, built with every warning as an error."""
    fz.save(model, folder / f"{name}.c")
    run(folder, "gcc", *STRICT, optimisation, "-shared", "-fPIC", f"{name}.c", "-o", f"{name}.so", "-lm")
    function = getattr(ctypes.CDLL(str(folder / f"{name}.so")), name)
    rows = np.ascontiguousarray(x, np.float32)
    results = np.empty((len(rows), model.out_features), np.float32)
    for row, result in zip(rows, results, strict=True):
        function(row.ctypes, result.ctypes)
    return results


@np.errstate(invalid="ignore")
def gap(model, found, expected) -> float:
    """The largest difference, as a share of each output's range. It is infinite where only one side is NaN."""
    spans = np.concatenate([[1 if output.is_categorical else output.span] * output.columns for output in model.outputs])
    shares = np.abs(np.asarray(found) - np.asarray(expected)) / spans
    is_same = np.isclose(found, expected, 0, 0, equal_nan=True)
    return float(np.where(is_same, 0, np.nan_to_num(shares, nan=np.inf)).max())


def on_cortex_m4(model, x, folder: Path) -> tuple[dict[str, int], np.ndarray]:
    """The object's bytes of flash and of static memory, and its first output for ``x`` on an emulated board."""
    fz.save(model, folder / "fan.c")
    run(folder, "arm-none-eabi-gcc", *STRICT, *CORTEX_M4, "-c", "fan.c")
    text, data, zeroed = map(int, run(folder, "arm-none-eabi-size", "fan.o").splitlines()[1].split()[:3])
    rows = ", ".join("{" + ", ".join(f"{value!r}f" for value in row) + "}" for row in np.asarray(x).tolist())
    (folder / "main.c").write_text(FIRMWARE % rows)
    linking = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0", "-lm", "-o", "fan.elf"]
    run(folder, "arm-none-eabi-gcc", *CORTEX_M4, "main.c", "fan.o", *linking)
    board = ["-machine", "mps2-an386", "-display", "none", "-nic", "none", "-semihosting", "-kernel", "fan.elf"]
    printed = run(folder, "qemu-system-arm", *board)
    return {"flash": text + data, "static": data + zeroed}, np.array(printed.split(), float)[:, None]


def sloped():
    """``y = 2x + 3z + 1``, where ``z`` has no terms."""
    inputs = [fz.Variable("x", (0, 10), {"any": fz.Triangle(-10, 5, 20)}), fz.Variable("z", (0, 10), {})]
    y = fz.Variable("y", (0, 60), {"line": fz.Linear(2, 3, 1)})
    return fz.Mamdani(inputs, [y], "if x is any then y is line", defuzzifier="center_average").double()
