exports_files(["extension.lds"])
