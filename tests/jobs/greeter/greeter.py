def main() -> None:
    print("hello from an installed package")
