exports_files([
    "extension.lds",
    "run_nvcc.sh",
])
