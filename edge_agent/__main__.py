from edge_agent.commands.main import main

main()
