from trainer.commands.main import main

main()
