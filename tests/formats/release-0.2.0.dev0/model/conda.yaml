channels:
- conda-forge
dependencies:
- python=3.11.7
- pip
- pip:
  - protfad-dist==0.2.0.dev0
name: protfad
