from poikeras.cli import main

main()
