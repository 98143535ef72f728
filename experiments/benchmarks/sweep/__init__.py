"""Every feature through every interface, beside the fastest peer or a stated baseline.

Run ``python -m experiments.benchmarks.sweep``. It needs the benchmark extra, and
``pip install --no-deps pyfuzzylite scikit-pytsk``.
"""
