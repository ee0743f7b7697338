<?xml version='1.0' encoding='utf-8'?><a><h/><Tick time='Wed Jan 31 09:30:00 EST 2024'><sym>é&amp;&#65;<![CDATA[x]]></sym><qty u='1'>1</qty></Tick><!--c--><T time='1'/></a>
 
