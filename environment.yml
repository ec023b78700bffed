name: flat-minima
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  # The library
  - numpy>=2
  - scipy>=1.15
  - pandas>=2.3
  - matplotlib-base>=3.9
  - numba>=0.61
  - pytorch-cpu>=2.6
  - torchvision=*=cpu*
  - highspy>=1.8
  - pulp>=3.3,<4
  - loky>=3.5
  - lazy-loader>=0.4
  - platformdirs>=4
  - jinja2>=3.1
  - threadpoolctl
  - filelock
  - tqdm
  - beautifulsoup4>=4.13
  - ipywidgets>=8.1,<9
  - anywidget>=0.9,<0.10
  # The book
  - jupyter-book>=1.0.4,<2
  - sphinx-book-theme>=1.2,<1.3
  - jupytext
  - papermill
  - psutil
  - jupyterlab>=4
  - jupyterlab-myst
  # Clusters
  - distributed
  # Tests
  - pytest
  - pytest-xdist
  - hypothesis
  - ruff
  - mypy
  - actionlint
  - python-build
  - hatchling>=1.27
  - pip:
      - playwright
