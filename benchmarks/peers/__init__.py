"""The same networks in other tools. Each runs alone, in an environment that may lack cbam."""
